// From a trend to its plots: the values, T² and Q, the differences from the lab, and the process variables.

import { clock, listed, number, withUnit } from "../lib/format.js";
import { along, overTime, seconds } from "../parts/series.js";

/** @import { CoursePoint, LabPoint, Row, Trend } from "../lib/trend.js" */
/** @import { Chart, Limits } from "../lib/types.js" */
/** @import { Guide, Mark, PlotProps, Series } from "../parts/plot.js" */

const FLOOR = 0.03; // of a plot's height
const MOST_DISTANCE = 3; // times its limit. T² or Q beyond that is drawn there, so that one outlier flattens nothing
const [LARGE_PLOT, SMALL_PLOT] = [280, 130];

/** @param {Trend} trend @param {Chart} chart @returns {PlotProps[]} */
export function analytePlots(trend, chart) {
  const { rows, lab } = trend;
  if (!rows.length && !lab.length) return [];
  const compared = lab.filter(({ difference }) => difference != null);
  return [
    valuePlot(trend, chart),
    ...(rows.some(({ q }) => q != null) ? [distancePlot(rows)] : []),
    ...(compared.length ? [differencePlot(compared, chart.unit)] : []),
  ];
}

/** A variable holds its value until the next, or until it is lost. @param {Trend} trend @returns {PlotProps[]} */
export const variablePlots = ({ variables }) =>
  variables.map(({ name, points }) => {
    const column = along(points, ({ time }) => seconds(time));
    return {
      label: name,
      height: SMALL_PLOT,
      series: [{ label: "", colour: "ink", look: "steps", ...column(({ value }) => value) }],
      marks: points.map(({ time, value }) => markAt(time, value, () => number(value))),
    };
  });

/** @param {Trend} trend @param {Chart} chart @returns {PlotProps} */
function valuePlot({ rows, lab, course, raised }, { analyte, unit, limits, target }) {
  const ofLab = overTime(lab);
  return {
    label: withUnit(analyte, unit),
    height: LARGE_PLOT,
    series: [
      ...tunnelSeries(course),
      ...resultSeries(rows),
      { label: "lab", colour: "lab", look: "squares", ...ofLab(({ bound, value }) => (bound ? null : value)) },
      {
        label: "lab, out of range",
        colour: "faint",
        look: "squares",
        ...ofLab(({ bound, value }) => (bound ? value : null)),
      },
    ],
    guides: [...limitGuides(limits), { label: "target", y: course.length ? null : target, colour: "faint" }],
    alarms: raised.map(seconds),
    marks: [
      ...lab.map((point) => markAt(point.time, point.value, () => labInWords(point, unit), point.result)),
      ...rows.map((row) => markAt(row.time, heightOf(row), () => rowInWords(row, unit), row.id)),
    ],
  };
}

/** A bad value is never drawn: it is a mark on the floor. @param {Row[]} rows @returns {Series[]} */
function resultSeries(rows) {
  const column = overTime(rows);
  /** @param {"value" | "low" | "high"} part */
  const good = (part) => column((row) => (row.quality === "good" && row.value != null ? row[part] : null));
  /** @param {Row["quality"]} quality */
  const onFloor = (quality) => column((row) => (row.quality === quality ? FLOOR : null));
  const doubtful = column((row) => (row.quality === "uncertain" || row.value == null ? heightOf(row) : null));
  return [
    { label: "95% interval", colour: "band", look: "edge", ...good("low") },
    { label: "", colour: "band", look: "edge", ...good("high") },
    { label: "measured", colour: "line", ...good("value") },
    { label: "smoothed", colour: "ink", look: "thick", ...column(({ smoothed }) => smoothed) },
    { label: "uncertain, or a bound", colour: "medium-ink", look: "dots", ...doubtful },
    { label: "bad", colour: "high", look: "floor", ...onFloor("bad") },
    { label: "collected", colour: "faint", look: "floor", ...onFloor("collected") },
  ];
}

/** @param {Row[]} rows @returns {PlotProps} */
function distancePlot(rows) {
  const column = overTime(rows);
  const isCut = rows.some(({ t2, q }) => Math.max(t2 ?? 0, q ?? 0) > MOST_DISTANCE);
  return {
    label: `T² and Q, over their limits${isCut ? `, cut off at ${MOST_DISTANCE}` : ""}`,
    height: SMALL_PLOT,
    ceiling: MOST_DISTANCE,
    series: [
      { label: "T²", colour: "faint", look: "dashed", ...column(({ t2 }) => t2) },
      { label: "Q", colour: "line", ...column(({ q }) => q) },
    ],
    guides: [{ label: "limit", y: 1, colour: "medium-ink" }],
    marks: rows.map(({ time, t2, q, id }) => markAt(time, q, () => `T² ${number(t2)}, Q ${number(q)}`, id)),
  };
}

/** @param {LabPoint[]} lab @param {string} unit @returns {PlotProps} */
const differencePlot = (lab, unit) => ({
  label: withUnit("Model minus lab", unit),
  height: SMALL_PLOT,
  series: [{ label: "", colour: "lab", look: "squares", ...overTime(lab)(({ difference }) => difference) }],
  guides: [{ label: "", y: 0, colour: "faint" }],
  marks: lab.map((point) => markAt(point.time, point.difference, () => labInWords(point, unit), point.result)),
});

/** @param {CoursePoint[]} course @param {(time: number) => number} place @returns {Series[]} */
export function tunnelSeries(course, place = seconds) {
  if (!course.length) return [];
  const column = overTime(course, place);
  return [
    { label: "tunnel", colour: "tunnel", look: "edge", ...column(({ low }) => low) },
    { label: "", colour: "tunnel", look: "edge", ...column(({ high }) => high) },
    { label: "golden course", colour: "faint", look: "dashed", ...column(({ centre }) => centre) },
  ];
}

/** @param {Limits} limits @returns {Guide[]} */
export const limitGuides = ({ low, high, warn_low, warn_high }) => [
  ...[low, high].map((y) => ({ label: "specification", y, colour: "high" })),
  ...[warn_low, warn_high].map((y) => ({ label: "warning", y, colour: "medium-ink" })),
];

/** @param {number} time @param {number | null} y @param {() => string} words @param {number} [id] of its result */
const markAt = (time, y, words, id) =>
  /** @type {Mark} */ ({ x: seconds(time), y, result: id, words: () => listed(clock(time), words()) });

/** Return a row's value or its bound, or null if it has none to show. @param {Row} row */
const heightOf = ({ value, low, high, quality }) => (quality === "bad" ? null : (value ?? low ?? high));

/** @param {Row} row @param {string} unit */
export function rowInWords(row, unit) {
  const bound = row.low == null ? "< " : "> ";
  const figure = heightOf(row) != null && `${row.value == null ? bound : ""}${number(heightOf(row))} ${unit}`;
  return listed(figure, row.quality === "collected" ? row.quality : `measurement ${row.quality}`);
}

/** @param {LabPoint} point @param {string} unit */
const labInWords = ({ sample, bound, value, difference }, unit) =>
  listed(
    `lab sample ${sample}`,
    `${bound || number(value)} ${unit}`,
    difference != null && `the model was off by ${number(difference)}`,
  );
