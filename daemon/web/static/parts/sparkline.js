// A small trend between its limits, with no axes.

import { SECOND } from "../lib/format.js";
import { pausesBefore } from "../lib/gaps.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";

/** @import { Limits, Spark } from "../lib/types.js" */

const [WIDTH, HEIGHT, MARGIN] = [200, 40, 3];

/**
 * It reaches up to now, so that a stopped instrument leaves a blank.
 * @param {{points: Spark["points"], limits: Limits}} props
 */
export function Sparkline({ points, limits }) {
  const { now } = usePresent();
  const [first] = points;
  if (!first) return null;
  const walls = [limits.low, limits.high].filter((limit) => limit != null);
  const values = [...points.map(([, value]) => value), ...walls];
  const [least, most] = [Math.min(...values), Math.max(...values)];
  /** @param {number} time */
  const x = (time) => (WIDTH * (time - first[0])) / Math.max(now - first[0], SECOND);
  /** @param {number} value */
  const y = (value) => MARGIN + (HEIGHT - 2 * MARGIN) * (most > least ? (most - value) / (most - least) : 0.5);
  const pauses = pausesBefore(points.map(([time]) => time));
  const path = points.map(
    ([time, value], index) =>
      `${index === 0 || pauses[index] ? "M" : "L"}${x(time).toFixed(1)} ${y(value).toFixed(1)}h0`,
  );
  return html`
    <svg class="spark" viewBox="0 0 ${WIDTH} ${HEIGHT}" preserveAspectRatio="none" aria-hidden="true">
      ${walls.map((limit) => html`<path class="limit" d="M0 ${y(limit)}H${WIDTH}" />`)}
      <path d=${path.join("")} />
    </svg>`;
}
