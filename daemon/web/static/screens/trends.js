// One monitor's trends over a span of time, which follows the present until the user picks one.

import { queryString } from "../lib/address.js";
import { clock, microseconds, ZONE } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { MonitorChoice } from "../parts/filters.js";
import { Action, Empty, Toolbar } from "../parts/layout.js";
import { learnFromSpan } from "./limit-forms.js";
import { SpanControls, spanOf } from "./span.js";
import { TrendCard } from "./trend-card.js";

/** @param {{query: URLSearchParams}} props */
export function Trends({ query }) {
  const { monitors, charts, now } = usePresent();
  const monitor = query.get("monitor") ?? Object.keys(monitors)[0] ?? "";
  const own = charts.filter((chart) => chart.monitor === monitor);
  const lastReading = Math.max(0, ...own.map(({ latest }) => (latest ? microseconds(latest.acquired) : 0)));
  const span = spanOf(query, now, lastReading || now);
  const exported = queryString({ monitor, start: span.start, end: span.isOpen ? null : span.end, zone: ZONE });
  const cards = own.map(
    (chart) => html`
      <${TrendCard} key=${`${monitor}/${chart.analyte}`} chart=${chart} span=${span}
        hasVariables=${chart === own.at(-1)} />`,
  );
  return html`
    <${Toolbar} title="Trends">
      <${MonitorChoice} value=${monitor} names=${Object.keys(monitors)} />
      <${SpanControls} span=${span} />
    <//>
    ${own.length ? cards : html`<${Empty} title="There is no monitor ${monitor}">Choose one above.<//>`}
    <div class="caption">
      <p class="faint">
        ${`${monitor}, from ${clock(span.start)} to ${clock(span.end)}. `}
        <span class="hint">Drag across a plot to zoom, and click a point to open it.</span>
      </p>
      <div class="actions">
        <a class="button" download href="api/export?${exported}">Save as CSV</a>
        <${Action} needs="engineer" onClick=${() => learnFromSpan(monitor, span)}>Learn limits<//>
      </div>
    </div>`;
}
