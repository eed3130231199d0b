// One analyte's latest value and its plots, on one time axis.

import { useMemo, useRef, useState } from "preact/hooks";
import { link } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { clock, counted, SECOND, sentence } from "../lib/format.js";
import { html } from "../lib/html.js";
import { namedTrend } from "../lib/trend.js";
import { Action, Empty, Table, Waiting } from "../parts/layout.js";
import { Plot } from "../parts/plot.js";
import { seconds } from "../parts/series.js";
import { Value } from "../parts/value.js";
import { declareSetPoint } from "./limit-forms.js";
import { showSpan } from "./span.js";
import { analytePlots, rowInWords, variablePlots } from "./trend-plots.js";

/** @import { Trend } from "../lib/trend.js" */
/** @import { Chart, Sent } from "../lib/types.js" */
/** @import { Span } from "./span.js" */

const LISTED_ROWS = 25;
const [QUICKEST_MS, SLOWEST_MS] = [1000, 30_000];

/** @param {{chart: Chart, span: Span, hasVariables: boolean}} props */
export function TrendCard({ chart, span, hasVariables }) {
  const { trend, error, isCurrent } = useTrend(chart, span);
  const plots = useMemo(
    () => (trend ? [...analytePlots(trend, chart), ...(hasVariables ? variablePlots(trend) : [])] : []),
    [trend],
  );
  // A new span is shown with its own results: drawing the old ones across it first would hold up the request.
  const answered = useRef(span);
  if (isCurrent) answered.current = span;
  const shared = {
    across: trend && spanShown(trend, answered.current).map(seconds),
    group: "trends",
    onZoom: (/** @type {number} */ from, /** @type {number} */ to) => showSpan(from * SECOND, to * SECOND),
  };
  const next = chart.latest ? "Zoom out, or choose other dates." : "Measure a sample, and it appears here.";
  const empty = html`<${Empty} title="Nothing was measured in this span">${next}<//>`;
  return html`
    <section class="card trend" aria-label=${chart.analyte} aria-busy=${!isCurrent}>
      <${Value} chart=${chart} />
      <div class="plots">
        ${(error || !trend) && html`<${Waiting} error=${error} />`}
        ${trend && !plots.length && empty}
        ${plots.map((plot, index) => html`<${Plot} key=${index} ...${shared} ...${plot} />`)}
        ${trend && trend.rows.length > 0 && html`<${Rows} trend=${trend} unit=${chart.unit} />`}
      </div>
      <${Drift} chart=${chart} />
    </section>`;
}

/** Return an analyte's trend over a span, and keep it up to date. @param {Chart} chart @param {Span} span */
function useTrend({ monitor, analyte }, { start, end, hours, isOpen }) {
  // A long span changes little from one second to the next.
  const every = Math.min(Math.max((hours ?? Infinity) * 200, QUICKEST_MS), SLOWEST_MS);
  const asked = { monitor, analyte, hours, start: hours ? null : start, end: isOpen ? null : end };
  /** @type {{view?: Sent["trend"], error?: Error, isCurrent: boolean}} */
  const { view, ...state } = useView("trend", asked, every, () => (hours ? { start } : {}));
  return { trend: useMemo(() => view && namedTrend(view), [view]), ...state };
}

/** While following, a line that has only just started fills the width. @param {Trend} trend @param {Span} span */
function spanShown({ rows, lab }, { start, end, hours }) {
  const first = Math.min(rows[0]?.time ?? start, lab[0]?.time ?? Infinity);
  return [hours ? Math.max(start, first - (end - first) / 100) : start, end];
}

/** @param {{chart: Chart}} props */
function Drift({ chart }) {
  const button = html`<${Action} needs="engineer" onClick=${() => declareSetPoint(chart)}>New set point<//>`;
  return html`
    <div class="drift">
      <p class="faint">${sentence(chart.drift)}</p>
      ${chart.target != null && !chart.latest?.tunnel && button}
    </div>`;
}

/**
 * The span's last points as a table, which is also the way to them by keyboard.
 * @param {{trend: Trend, unit: string}} props
 */
function Rows({ trend: { rows, count }, unit }) {
  const [isOpen, setOpen] = useState(false);
  const thinned = count > rows.length && "; each stretch shows its highest, its lowest and its most doubtful";
  const last = isOpen ? rows.slice(-LISTED_ROWS).reverse() : [];
  const listing = last.map((row) => ({
    key: row.id,
    cells: {
      Acquired: html`<a href=${link("result", { id: row.id })}>${clock(row.time)}</a>`,
      Result: rowInWords(row, unit),
    },
  }));
  return html`
    <details onToggle=${(/** @type {ToggleEvent} */ event) => setOpen(event.newState === "open")}>
      <summary>${counted(count, "result")}${thinned}</summary>
      ${isOpen && html`<${Table} label="The last results of the span" rows=${listing} />`}
    </details>`;
}
