// One analyte's plot: good readings with their interval, doubtful ones as marks, limits and alarms.

import { clock, number } from "./format.js";

const [BLUE, BAND, AMBER, RED, GREY] = ["#1f5fa8", "#1f5fa826", "#c77700", "#b3261e", "#5d6975"];
const HEIGHT = 230;

export class Trend {
  constructor(element) {
    this.element = element;
    new ResizeObserver(() => this.plot?.setSize({ width: element.clientWidth, height: HEIGHT })).observe(element);
  }

  show(chart) {
    const times = chart.trend.map(([time]) => time / 1e6);
    // The rows of a table or the wells of a plate share one time, and would all fall on one vertical line.
    const byTime = new Set(times).size > Math.max(1, Math.min(3, times.length - 1));
    if (byTime !== this.byTime) {
      this.plot?.destroy();
      this.plot = new uPlot(this.options(byTime), [], this.element);
      this.byTime = byTime;
    }
    this.chart = chart;
    this.raised = byTime ? chart.raised.map((time) => time / 1e6) : [];
    const column = (index, quality) => chart.trend.map((row) => (row[4] === quality ? row[index] : null));
    const bad = chart.trend.map((row) => (row[4] === "bad" ? 0.03 : null)); // a mark on the floor, never a value
    const x = byTime ? times : times.map((_, index) => index + 1);
    this.plot.setData([x, column(1, "good"), column(2, "good"), column(3, "good"), column(1, "uncertain"), bad]);
  }

  options(byTime) {
    const value = (_, reading) => number(reading);
    const marks = (colour, size) => ({ stroke: colour, paths: () => null, points: { show: true, size, fill: colour } });
    const edge = { stroke: BAND, width: 0.5, points: { show: false }, value };
    const dates = (_, ticks) => ticks.map((tick) => clock(tick * 1e3).replace(" ", "\n"));
    return {
      width: this.element.clientWidth,
      height: HEIGHT,
      padding: [10, 100, 0, 0], // room for the guides' labels
      cursor: { drag: { x: false } },
      scales: {
        x: { time: byTime, range: (_, first, last) => (byTime ? [first, last] : [0, (last ?? 0) + 1]) },
        y: { range: (_, least, most) => this.range(least, most) },
        floor: { range: [0, 1] },
      },
      axes: [
        byTime ? { space: 90, values: dates, incrs: TIME_STEPS } : { label: "reading", labelSize: 16, size: 30, incrs: COUNT_STEPS },
        { size: 72, values: (_, ticks) => ticks.map(number) },
      ],
      series: [
        byTime ? { label: "time", value: (_, time) => (time == null ? "–" : clock(time * 1e3)) } : { label: "reading" },
        { label: "good", stroke: BLUE, width: 1.5, points: { show: true, size: 4, fill: BLUE }, value },
        { label: "low", ...edge },
        { label: "high", ...edge },
        { label: "uncertain", ...marks(AMBER, 6), value },
        { label: "bad", ...marks(RED, 6), scale: "floor", value: (_, mark) => (mark == null ? "–" : "yes") },
      ],
      bands: [{ series: [3, 2], fill: BAND }],
      hooks: { draw: [(plot) => this.drawGuides(plot)] },
    };
  }

  guides() {
    const { limits, level } = this.chart ?? { limits: {} };
    const all = [["upper limit", limits.high, RED], ["lower limit", limits.low, RED], ["learned level", level, GREY]];
    return all.filter(([, value]) => value != null);
  }

  range(least, most) {
    const shown = [least, most, ...this.guides().map(([, value]) => value)].filter((value) => value != null);
    const [low, high] = shown.length ? [Math.min(...shown), Math.max(...shown)] : [0, 1];
    const margin = 0.12 * (high - low || Math.abs(high) || 1);
    return [low - margin, high + margin];
  }

  drawGuides(plot) {
    const { ctx, bbox } = plot;
    const line = (colour, x0, y0, x1, y1) => {
      ctx.strokeStyle = ctx.fillStyle = colour;
      ctx.stroke(new Path2D(`M${x0} ${y0}L${x1} ${y1}`));
    };
    ctx.save();
    ctx.lineWidth = devicePixelRatio;
    ctx.font = `${12 * devicePixelRatio}px system-ui`;
    [ctx.textAlign, ctx.textBaseline] = ["left", "middle"];
    for (const time of this.raised ?? []) {
      const x = plot.valToPos(time, "x", true);
      if (x >= bbox.left && x <= bbox.left + bbox.width) line(RED, x, bbox.top, x, bbox.top + bbox.height);
    }
    ctx.setLineDash([6 * devicePixelRatio, 4 * devicePixelRatio]);
    for (const [label, value, colour] of this.guides()) {
      const y = plot.valToPos(value, "y", true);
      line(colour, bbox.left, y, bbox.left + bbox.width, y);
      ctx.fillText(label, bbox.left + bbox.width + 6, y);
    }
    ctx.restore();
  }
}

const COUNT_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500];
const TIME_STEPS = [1, 2, 5, 10, 30, 60, 300, 600, 1800, 3600, 10800, 21600, 43200, 86400, 604800, 2592000, 31536000];
