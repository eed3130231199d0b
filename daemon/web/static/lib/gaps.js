// Find the stretches of a series in which nothing was measured, so that no line is drawn across them.

const USUAL_GAPS = 5; // as for the silence alarm

/**
 * Return, for each time, whether a long pause comes before it.
 * @param {number[]} times in order @param {number} shortest the pause below which none counts
 */
export function pausesBefore(times, shortest) {
  const gaps = times.map((time, index) => time - (times[index - 1] ?? time));
  const sorted = gaps.filter((gap) => gap > 0).sort((a, b) => a - b);
  const usual = sorted[Math.floor((sorted.length - 1) * 0.75)] ?? 0;
  return gaps.map((gap) => gap > Math.max(USUAL_GAPS * usual, shortest));
}
