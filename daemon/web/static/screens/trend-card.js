// One analyte's plots, on one time axis: its values, T² and Q, its differences from the lab, and the process variables.

import { useMemo, useRef, useState } from "preact/hooks";
import { link } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { capitalised, clock, inLocalTime, listed, number, SECOND } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Empty, Table, Waiting } from "../parts/layout.js";
import { Plot } from "../parts/plot.js";
import { Value } from "../parts/value.js";
import { limitGuides, placed, rowInWords, rowMarks, seconds, valueMarks, valueSeries } from "./trend-series.js";

/** @import { Chart, Row, Trend } from "../lib/types.js" */
/** @import { PlotProps } from "../parts/plot.js" */
/** @import { Span } from "./trends.js" */

const MOST_DISTANCE = 3; // times its limit. T² or Q beyond that is drawn there, so that one outlier flattens nothing
const LISTED_ROWS = 25;
const SMALL_PLOT = 120;

/** @param {{chart: Chart, span: Span, hasVariables: boolean, onZoom: (start: number, end: number) => void}} props */
export function TrendCard({ chart, span, hasVariables, onZoom }) {
  const { monitor, analyte, unit, limits, target } = chart;
  const { start, end, hours } = span;
  const latestStart = useRef(start);
  latestStart.current = start;
  // A long span changes little from one second to the next.
  const every = hours ? Math.min(Math.max(hours * 200, 1000), 30_000) : 30_000;
  const asked = hours ? { monitor, analyte, hours } : { monitor, analyte, start, end };
  /** @type {{view?: Trend, error?: Error, isCurrent: boolean}} */
  const { view, error, isCurrent } = useView("trend", asked, every, () =>
    hours ? { start: latestStart.current } : {},
  );
  const plots = useMemo(
    () => (view ? plotsOf(view, `${analyte}${unit && ` (${unit})`}`, unit, hasVariables) : []),
    [view],
  );

  // While following, a line that has only just started fills the width.
  const first = Math.min(view?.rows[0]?.[0] ?? start, view?.lab[0]?.[0] ?? Infinity);
  const across = [hours ? Math.max(start, first - (end - first) / 100) : start, end].map(seconds);
  const shared = {
    across,
    group: "trends",
    onZoom: (/** @type {number} */ from, /** @type {number} */ to) => onZoom(from * SECOND, to * SECOND),
  };
  const guides = [...limitGuides(limits), ["target", view?.course.length ? null : target, "faint"]];
  return html`
    <section class="card trend" aria-label=${analyte} aria-busy=${!isCurrent}>
      <div class="side"><${Value} chart=${chart} /><p class="faint drift">${capitalised(inLocalTime(chart.drift))}.</p></div>
      <div class="plots">
        ${(error || !view) && html`<${Waiting} error=${error} />`}
        ${view && !plots.length && html`<${Empty} title="Nothing was measured in this span">Zoom out, or follow the present.<//>`}
        ${plots.map((plot, index) => html`<${Plot} key=${plot.label} ...${shared} ...${plot} ...${index === 0 ? { guides } : {}} />`)}
        ${view && view.rows.length > 0 && html`<${Rows} trend=${view} unit=${unit} />`}
      </div>
    </section>`;
}

/** @param {Trend} trend @param {string} label @param {string} unit @param {boolean} hasVariables @returns {PlotProps[]} */
function plotsOf(trend, label, unit, hasVariables) {
  const { rows, lab, raised, variables } = trend;
  if (!rows.length && !lab.length) return [];
  /** @type {PlotProps[]} */
  const plots = [
    { label, height: 280, series: valueSeries(trend), marks: valueMarks(trend, unit), moments: raised.map(seconds) },
  ];
  if (rows.some((row) => row[7] != null)) plots.push(distancesPlot(rows));
  const differences = lab.filter((point) => point[2] != null);
  if (differences.length) {
    const { x, column } = placed(differences);
    plots.push({
      label: "Model minus lab",
      height: SMALL_PLOT,
      series: [{ label: "", colour: "lab", look: "squares", x, y: column((point) => point[2]) }],
      guides: [["no bias", 0, "faint"]],
      marks: differences.map(([time, , y, sample]) => ({
        x: seconds(time),
        y,
        words: () => listed(clock(time), sample, `${number(y)} ${unit}`),
      })),
    });
  }
  for (const [name, points] of hasVariables ? Object.entries(variables) : []) {
    const { x, column } = placed(points);
    plots.push({
      label: name,
      height: SMALL_PLOT,
      series: [{ label: "", colour: "ink", look: "steps", x, y: column((point) => point[1]) }],
      marks: points.map(([time, y]) => ({ x: seconds(time), y, words: () => listed(clock(time), number(y)) })),
    });
  }
  return plots;
}

/** @param {Row[]} rows @returns {PlotProps} */
function distancesPlot(rows) {
  const { x, column } = placed(rows);
  return {
    label: "T² and Q, over their limits",
    height: SMALL_PLOT,
    ceiling: MOST_DISTANCE,
    series: [
      { label: "T²", colour: "faint", look: "dashed", x, y: column((row) => row[6]) },
      { label: "Q", colour: "line", x, y: column((row) => row[7]) },
    ],
    guides: [["limit", 1, "medium-ink"]],
    marks: rowMarks(
      rows,
      (row) => row[7],
      (row) => `T² ${number(row[6])}, Q ${number(row[7])}`,
    ),
  };
}

/** The span's last points as a table, which is also the way to them by keyboard. @param {{trend: Trend, unit: string}} props */
function Rows({ trend: { rows, count }, unit }) {
  const [isOpen, setOpen] = useState(false);
  const thinned = count > rows.length ? "; each stretch shows its highest, its lowest and its most doubtful" : "";
  const last = isOpen ? rows.slice(-LISTED_ROWS).reverse() : [];
  const listing = last.map((row) => ({
    key: row[1],
    cells: [html`<a href=${link("result", { id: row[1] })}>${clock(row[0])}</a>`, rowInWords(row, unit)],
  }));
  return html`
    <details onToggle=${(/** @type {ToggleEvent} */ event) => setOpen(event.newState === "open")}>
      <summary>${count} results${thinned}</summary>
      ${isOpen && html`<${Table} label="The last results of the span" headings=${["Acquired", "Result"]} rows=${listing} />`}
    </details>`;
}
