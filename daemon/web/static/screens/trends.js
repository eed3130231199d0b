// One monitor's trends over a span of time, which follows the present until the user picks one.

import { go, hoursOf, queryString } from "../lib/address.js";
import { HOUR, microseconds, SECOND, ZONE } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { Dates, Filter, optionsOf, timeIn } from "../parts/filters.js";
import { Empty } from "../parts/layout.js";
import { TrendCard } from "./trend-card.js";

/** @type {[string, string][]} */
const SPANS = [
  ["6 minutes", "0.1"],
  ["1 hour", "1"],
  ["8 hours", "8"],
  ["24 hours", "24"],
  ["7 days", "168"],
  ["30 days", "720"],
  ["1 year", "8760"],
];
const SHORTEST = 2 * SECOND;

/** @typedef {{start: number, end: number, hours: number | null}} Span While it follows the present, it has `hours`. */

/** Show the span between two times, in microseconds. @param {number} start @param {number} end */
function showSpan(start, end) {
  const from = Math.max(1, Math.round(start));
  go({ start: from, end: Math.max(Math.round(end), from + SHORTEST) });
}

/** @param {{query: URLSearchParams}} props */
export function Trends({ query }) {
  const { monitors, charts, now } = usePresent();
  const monitor = query.get("monitor") ?? Object.keys(monitors)[0] ?? "";
  const own = charts.filter((chart) => chart.monitor === monitor);
  const [start, end, hours] = [timeIn(query, "start"), timeIn(query, "end"), hoursOf(query)];
  const isFollowing = !(start || end);
  // After a stop, the span still reaches back to how the line ended.
  const lastReading = Math.max(0, ...own.map(({ latest }) => (latest ? microseconds(latest.acquired) : 0))) || now;
  const until = end ?? now;
  const from = start ?? Math.max(1, (isFollowing ? Math.min(lastReading, now) : until) - hours * HOUR);
  const span = { start: Math.round(from), end: Math.round(until), hours: isFollowing ? hours : null };

  const width = span.end - span.start;
  /** Move each end by a share of the width. @param {number} ofStart @param {number} ofEnd */
  const move = (ofStart, ofEnd) => () => showSpan(span.start + ofStart * width, span.end + ofEnd * width);
  const choices = SPANS.some(([, value]) => Number(value) === hours)
    ? SPANS
    : [...SPANS, [`${hours} hours`, String(hours)]];
  return html`
    <h2>Trends</h2>
    <div class="toolbar">
      <${Filter} name="monitor" label="Monitor" value=${monitor} options=${optionsOf(Object.keys(monitors))} />
      <${Filter} name="hours" label="Follow the last" value=${isFollowing ? String(hours) : ""} also=${{ start: null, end: null }}
        options=${isFollowing ? choices : [["Not following", ""], ...choices]} />
      <${Dates} start=${start} end=${end} />
      <div class="actions" role="group" aria-label="Move in time">
        <button onClick=${move(-0.5, -0.5)}>Earlier</button>
        <button onClick=${move(0.5, 0.5)}>Later</button>
        <button onClick=${move(0.25, -0.25)}>Zoom in</button>
        <button onClick=${move(-0.5, 0.5)}>Zoom out</button>
        <a class="button" download href="api/export?${queryString({ monitor, start: span.start, end: isFollowing ? null : span.end, zone: ZONE })}">CSV</a>
      </div>
    </div>
    ${own.map((chart, index) => html`<${TrendCard} key=${`${monitor}/${chart.analyte}`} chart=${chart} span=${span} onZoom=${showSpan} hasVariables=${index === own.length - 1} />`)}
    ${!own.length && html`<${Empty} title="There is no monitor ${monitor}">Choose one above.<//>`}`;
}
