// One analyte's plots: its readings with their interval, limits and lab results; T² and Q; the bias; and the process variables.

import { element } from "./dom.js";
import { AMBER, BAND, BLUE, edge, GREEN, GREY, INK, line, marks, Plot, RED } from "./plot.js";

const [TIME, ID, VALUE, LOW, HIGH, QUALITY, T2, Q, SMOOTHED] = Array(9).keys();

// A steady value is stored only twice a minute, so its line is drawn on to where it became unknown, or to the latest reading.
const HOLD = 35e6;
const held = (points, end) =>
  points.flatMap(([time, value], index) => {
    const until = points[index + 1]?.[0] ?? end;
    const isLastKnown = value != null && points[index + 1]?.[1] == null && until > time + 1;
    return isLastKnown ? [[time, value], [Math.min(until - 1, time + HOLD), value]] : [[time, value]];
  });

export class Trend {
  constructor(element, onPick) {
    Object.assign(this, { element, onPick });
  }

  build(byTime, hasDistances, hasLab, isSmoothed, variables) {
    this.element.replaceChildren();
    const onPick = (place) => {
      const gaps = this.x.map((x) => Math.abs(x - place));
      if (gaps.length) this.onPick?.(this.rows[gaps.indexOf(Math.min(...gaps))][ID]);
    };
    const add = (height, series, more) =>
      new Plot(this.element.appendChild(element("div", "plot")), { x: byTime ? "time" : "reading", height, series, onPick, hasAxis: false, ...more });
    const bad = { ...marks("bad", RED, 6), scale: "floor", value: (_, mark) => (mark == null ? "–" : "yes") };
    const average = isSmoothed ? [{ ...line("smoothed", INK), width: 2.5 }] : [];
    const series = [line("good", BLUE, 4), edge("low"), edge("high"), marks("uncertain", AMBER, 6), bad, ...average, marks("lab", GREEN, 10), marks("lab: out of range at", GREY, 10), line("course", GREY), ...["tunnel low", "tunnel high"].map((wall) => ({ ...line(wall, GREY), width: 1, dash: [4, 4] }))];
    this.main = add(220, series, { bands: [{ series: [3, 2], fill: BAND }], hasAxis: true });
    this.distances = hasDistances && add(64, [line("T²", GREY), line("Q", BLUE)]);
    this.bias = hasLab && add(64, [marks("prediction minus lab", GREEN, 8)]);
    this.variables = variables.map((name) => [name, add(64, [{ ...line(name, INK), paths: uPlot.paths.stepped({ align: 1 }) }])]);
  }

  show({ rows, lab, course, raised, variables = {} }, { limits, target }) {
    const times = rows.map((row) => row[TIME] / 1e6);
    // The rows of a table or the wells of a plate share one time, and would all fall on one vertical line.
    const byTime = new Set(times).size > Math.max(1, Math.min(3, times.length - 1));
    const isSmoothed = rows.some((row) => row[SMOOTHED] != null);
    const layout = [byTime, rows.some((row) => row[Q] != null), byTime && lab.length > 0, isSmoothed, byTime ? Object.keys(variables) : []];
    if (String(layout) !== this.layout) this.build(...layout);
    // Joining needs every x to differ.
    let before = 0;
    const x = times.map((time, index) => (byTime ? (before = Math.max(time, before + 1e-5)) : index + 1));
    Object.assign(this, { rows, x, layout: String(layout) });
    const column = (index, quality) => rows.map((row) => (!quality || row[QUALITY] === quality ? row[index] : null));
    const bad = rows.map((row) => (row[QUALITY] === "bad" ? 0.03 : null)); // a mark on the floor, never a value
    const timed = (points, index) => [0, index].map((at) => (byTime ? points : []).map((point) => (at ? point[at] : point[0] / 1e6)));
    const own = [x, column(VALUE, "good"), column(LOW, "good"), column(HIGH, "good"), column(VALUE, "uncertain"), bad, ...(isSmoothed ? [column(SMOOTHED)] : [])];
    const across = byTime ? [x[0], x.at(-1)] : [0, x.length + 1];
    this.main.show(uPlot.join([own, timed(lab, 1), timed(lab, 3), ...[1, 2, 3].map((index) => timed(course, index))]), {
      across,
      moments: byTime ? raised.map((time) => time / 1e6) : [],
      guides: [["upper limit", limits.high, RED], ["lower limit", limits.low, RED], ["target", course.length ? null : target, GREY]],
    });
    if (this.distances) this.distances.show([x, column(T2), column(Q)], { across, guides: [["limit", 1, AMBER]] });
    if (this.bias) this.bias.show(timed(lab, 2), { across, guides: [["no bias", 0, GREY]] });
    for (const [name, plot] of this.variables) plot.show(timed(held(variables[name], times.at(-1) * 1e6), 1), { across });
  }
}
