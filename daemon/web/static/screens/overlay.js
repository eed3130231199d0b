// Several batches over their ages, inside the tunnel of one of them.

import { useMemo } from "preact/hooks";
import { link } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { HOUR, number, withUnit } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { namedCurve } from "../lib/trend.js";
import { Choice, MonitorChoice } from "../parts/filters.js";
import { optionsOf } from "../parts/form.js";
import { Card, Empty, Toolbar, Waiting } from "../parts/layout.js";
import { ZoomablePlot } from "../parts/plot.js";
import { overTime } from "../parts/series.js";
import { limitGuides, tunnelSeries } from "./trend-plots.js";

/** @import { BatchCurve } from "../lib/trend.js" */
/** @import { Chart, Sent } from "../lib/types.js" */
/** @import { PlotProps, Series } from "../parts/plot.js" */

const COLOURS = 6;
const REFRESH_MS = 30_000;

/** @param {{query: URLSearchParams}} props */
export function Overlay({ query }) {
  const { charts, monitors } = usePresent();
  const [monitor, batches] = [query.get("monitor") ?? Object.keys(monitors)[0], query.getAll("batch")];
  const list = html`<a href=${link("batches", { batch: batches })}>Batches</a>`;
  if (!batches.length) return html`<${Empty} title="No batch is chosen">Tick some under ${list}.<//>`;
  const tunnelOf = query.get("tunnel") ?? batches[0];
  const cards = charts
    .filter((chart) => chart.monitor === monitor)
    .map((chart) => html`<${Curves} key=${chart.analyte} chart=${chart} batches=${batches} tunnelOf=${tunnelOf} />`);
  return html`
    <${Toolbar} title="Batches overlaid">
      <${MonitorChoice} value=${monitor} names=${Object.keys(monitors)} />
      <${Choice} name="tunnel" label="Tunnel at the pace of" value=${tunnelOf} options=${optionsOf(batches)} />
      <p class="hint">Choose others under ${list}.</p>
    <//>
    ${cards}`;
}

/** @param {{chart: Chart, batches: string[], tunnelOf: string}} props */
function Curves({ chart, batches, tunnelOf }) {
  const { monitor, analyte } = chart;
  /** @type {{view?: Sent["curve"][], error?: Error}} */
  const { view, error } = useView("overlay", { monitor, analyte, batch: batches }, REFRESH_MS);
  const plot = useMemo(() => view && plotOf(view.map(namedCurve), chart, tunnelOf), [view, tunnelOf]);
  if (!view) return html`<${Waiting} error=${error} />`;
  if (!view.length) return html`<${Empty} title="${monitor} has had none of these">Choose another monitor.<//>`;
  const hasTunnel = view.some(({ batch, course }) => batch === tunnelOf && course.length);
  const missing = batches.filter((name) => !view.some(({ batch }) => batch === name));
  const noTunnel = `${tunnelOf} was held to no tunnel. To get one, tick good batches and press Learn limits.`;
  return html`
    <${Card}>
      <${ZoomablePlot} ...${plot} />
      ${missing.length > 0 && html`<p class="faint">Not shown: ${missing.join(", ")}.</p>`}
      ${!hasTunnel && html`<p class="faint">${noTunnel}</p>`}
    <//>`;
}

/** Return the function from a time to a batch's age then, in hours. @param {BatchCurve} curve */
const ageIn = (curve) => (/** @type {number} */ time) => (time - curve.start) / HOUR;

/** @param {BatchCurve[]} curves @param {Chart} chart @param {string} tunnelOf @returns {PlotProps} */
function plotOf(curves, { analyte, unit, limits }, tunnelOf) {
  const paced = curves.find(({ batch }) => batch === tunnelOf);
  return {
    label: withUnit(analyte, unit),
    height: 380,
    xLabel: "Hours from the batch's start",
    series: [...(paced ? tunnelSeries(paced.course, ageIn(paced)) : []), ...curves.map(seriesOf)],
    guides: limitGuides(limits),
    marks: curves.flatMap((curve) => marksOf(curve, unit)),
  };
}

/** @param {BatchCurve} curve @param {number} index @returns {Series} */
const seriesOf = (curve, index) => ({
  label: curve.batch,
  colour: `series-${index % COLOURS}`,
  look: index < COLOURS ? "line" : "dashed",
  ...overTime(curve.rows, ageIn(curve))(({ quality, value }) => (quality === "bad" ? null : value)),
});

/** @param {BatchCurve} curve @param {string} unit */
const marksOf = (curve, unit) =>
  curve.rows
    .filter(({ value, quality }) => value != null && quality !== "bad")
    .map(({ time, id, value }) => {
      const age = ageIn(curve)(time);
      const words = () => `${curve.batch} at ${number(age)} h: ${number(value)} ${unit}`;
      return { x: age, y: value, result: id, words };
    });
