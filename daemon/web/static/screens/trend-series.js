// From a trend as the daemon sends it, to what a `Plot` draws.

import { link } from "../lib/address.js";
import { clock, listed, number, SECOND } from "../lib/format.js";
import { pausesBefore } from "../lib/gaps.js";

/** @import { CoursePoint, Limits, Row, Trend } from "../lib/types.js" */
/** @import { Guide, Mark, Series } from "../parts/plot.js" */

const FLOOR = 0.03; // of a plot's height
const APART = 1e-5; // between points of one time, which uPlot would take for one

/** @param {number} time */
export const seconds = (time) => time / SECOND;

/**
 * Return the x of points that each start with their time, and a function that gives a column for that x.
 * Both have a break in each pause.
 * @template {[number, ...unknown[]]} Timed
 * @param {Timed[]} points @param {(time: number) => number} place
 */
export function placed(points, place = seconds, isBroken = true) {
  const pauses = pausesBefore(
    points.map(([time]) => time),
    60 * SECOND,
  );
  const broken = points.flatMap((point, index) => (isBroken && pauses[index] ? [null, point] : [point]));
  let before = -Infinity;
  const x = broken.map((point) => {
    before = Math.max(point ? place(point[0]) : before, before + APART);
    return before;
  });
  /** @param {(point: Timed) => number | null} read */
  const column = (read) => broken.map((point) => point && read(point));
  return { x, column };
}

/** @param {CoursePoint[]} course @param {(time: number) => number} place @returns {Series[]} */
export function tunnelSeries(course, place = seconds) {
  if (!course.length) return [];
  const { x, column } = placed(course, place);
  return [
    { label: "tunnel", colour: "tunnel", look: "edge", x, y: column((point) => point[2]) },
    { label: "", colour: "tunnel", look: "edge", x, y: column((point) => point[3]) },
    { label: "golden course", colour: "faint", look: "dashed", x, y: column((point) => point[1]) },
  ];
}

/** A bad value is never drawn: it is a mark on the floor. @param {Trend} trend @returns {Series[]} */
export function valueSeries({ rows, lab, course }) {
  const { x, column } = placed(rows);
  /** @param {2 | 3 | 4} index */
  const good = (index) => column((row) => (row[5] === "good" && row[2] != null ? row[index] : null));
  const ofLab = placed(lab);
  return [
    ...tunnelSeries(course),
    { label: "95% interval", colour: "band", look: "edge", x, y: good(3) },
    { label: "", colour: "band", look: "edge", x, y: good(4) },
    { label: "good", colour: "line", x, y: good(2) },
    { label: "smoothed", colour: "ink", look: "thick", x, y: column((row) => row[8]) },
    {
      label: "uncertain, or a bound",
      colour: "medium-ink",
      look: "dots",
      x,
      y: column((row) => (row[5] === "uncertain" || row[2] == null ? heightOf(row) : null)),
    },
    { label: "bad", colour: "high", look: "floor", x, y: column((row) => (row[5] === "bad" ? FLOOR : null)) },
    {
      label: "collected",
      colour: "faint",
      look: "floor",
      x,
      y: column((row) => (row[5] === "collected" ? FLOOR : null)),
    },
    {
      label: "lab",
      colour: "lab",
      look: "squares",
      x: ofLab.x,
      y: ofLab.column((point) => (point[5] ? null : point[1])),
    },
    {
      label: "lab, out of range",
      colour: "faint",
      look: "squares",
      x: ofLab.x,
      y: ofLab.column((point) => (point[5] ? point[1] : null)),
    },
  ];
}

/** Return a row's value or its bound, or null if it has none to show. @param {Row} row */
const heightOf = ([, , value, low, high, quality]) => (quality === "bad" ? null : (value ?? low ?? high));

/** @param {Row} row @param {string} unit */
export function rowInWords(row, unit) {
  const [, , value, low, , quality] = row;
  const sign = value != null ? "" : low == null ? "< " : "> ";
  return listed(heightOf(row) != null && `${sign}${number(heightOf(row))} ${unit}`, quality);
}

/** @param {Trend} trend @param {string} unit @returns {Mark[]} */
export function valueMarks({ rows, lab }, unit) {
  const ofLab = lab.map(([time, y, difference, sample, id, bound]) => ({
    x: seconds(time),
    y,
    ...(id > 0 && { href: link("result", { id }) }),
    words: () =>
      listed(
        clock(time),
        `lab sample ${sample}`,
        `${bound || number(y)} ${unit}`,
        difference != null && `the model was off by ${number(difference)}`,
      ),
  }));
  return [...ofLab, ...rowMarks(rows, heightOf, (row) => rowInWords(row, unit))];
}

/** @param {Row[]} rows @param {(row: Row) => number | null} height @param {(row: Row) => string} words @returns {Mark[]} */
export const rowMarks = (rows, height, words) =>
  rows.map((row) => ({
    x: seconds(row[0]),
    y: height(row),
    href: link("result", { id: row[1] }),
    words: () => listed(clock(row[0]), words(row)),
  }));

/** @param {Limits} limits @returns {Guide[]} */
export const limitGuides = ({ low, high, warn_low, warn_high }) => [
  ["upper limit", high, "high"],
  ["lower limit", low, "high"],
  ["warning", warn_high, "medium-ink"],
  ["warning", warn_low, "medium-ink"],
];
