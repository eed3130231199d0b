// From points to the columns that a `Plot` draws.

import { SECOND } from "../lib/format.js";
import { pausesBefore } from "../lib/gaps.js";

const APART = 1e-5; // between points of one x, which uPlot would take for one

/** Return a time's place on a time axis. @param {number} time */
export const seconds = (time) => time / SECOND;

/**
 * Return the function that makes a series' `x` and `y` from these points, which are in order. A null breaks the line.
 * @template Point
 * @param {(Point | null)[]} points @param {(point: Point) => number} place
 */
export function along(points, place) {
  let before = -Infinity;
  const x = points.map((point) => {
    before = Math.max(point ? place(point) : before, before + APART);
    return before;
  });
  /** @param {(point: Point) => number | null} height */
  return (height) => ({ x, y: points.map((point) => point && height(point)) });
}

/**
 * As `along`, for points in time. The line is broken in each pause.
 * @template {{time: number}} Point
 * @param {Point[]} points @param {(time: number) => number} place
 */
export function overTime(points, place = seconds) {
  const pauses = pausesBefore(points.map(({ time }) => time));
  const broken = points.flatMap((point, index) => (pauses[index] ? [null, point] : [point]));
  return along(broken, ({ time }) => place(time));
}
