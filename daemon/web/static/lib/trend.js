// The daemon sends a trend's points as lists, which are far smaller than records. This gives their parts names.

/** @import { Sent } from "./types.js" */

/** @param {Sent["row"]} row */
const rowOf = ([time, id, value, low, high, quality, t2, q, smoothed]) => ({
  time,
  id,
  value,
  low,
  high,
  quality,
  t2,
  q,
  smoothed,
});

/** @param {Sent["lab"]} point */
const labPointOf = ([time, value, difference, sample, result, bound]) => ({
  time,
  value,
  difference,
  sample,
  result,
  bound,
});

/** @param {Sent["course"]} point */
const coursePointOf = ([time, centre, low, high]) => ({ time, centre, low, high });

/** @param {Sent["trend"]} trend */
export const namedTrend = (trend) => ({
  ...trend,
  rows: trend.rows.map(rowOf),
  lab: trend.lab.map(labPointOf),
  course: trend.course.map(coursePointOf),
  variables: Object.entries(trend.variables).map(([name, points]) => ({
    name,
    points: points.map(([time, value]) => ({ time, value })),
  })),
});

/** @param {Sent["curve"]} curve */
export const namedCurve = (curve) => ({
  ...curve,
  rows: curve.rows.map(rowOf),
  course: curve.course.map(coursePointOf),
});

/**
 * @typedef {ReturnType<typeof rowOf>} Row
 * @typedef {ReturnType<typeof labPointOf>} LabPoint
 * @typedef {ReturnType<typeof coursePointOf>} CoursePoint
 * @typedef {ReturnType<typeof namedTrend>} Trend
 * @typedef {ReturnType<typeof namedCurve>} BatchCurve
 */
