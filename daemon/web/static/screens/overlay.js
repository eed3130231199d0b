// Several batches over their ages, inside the tunnel of one of them.

import { useMemo } from "preact/hooks";
import { link } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { duration, HOUR, number, SECOND, withUnit } from "../lib/format.js";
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
/** @typedef {BatchCurve & {age: (time: number) => number}} Aged */

const SECONDS = { name: "Seconds", length: SECOND };
const TIME_UNITS = [
  { name: "Hours", length: HOUR },
  { name: "Minutes", length: 60 * SECOND },
];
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

/** Return the largest unit of time of which the longest batch has a few. @param {BatchCurve[]} curves */
function unitFor(curves) {
  const longest = Math.max(...curves.map(({ start, rows }) => (rows.at(-1)?.time ?? start) - start));
  return TIME_UNITS.find(({ length }) => longest >= 3 * length) ?? SECONDS;
}

/** @param {BatchCurve[]} curves @param {Chart} chart @param {string} tunnelOf @returns {PlotProps} */
function plotOf(curves, { analyte, unit, limits }, tunnelOf) {
  const timeUnit = unitFor(curves);
  /** @type {Aged[]} */
  const aged = curves.map((curve) => ({ ...curve, age: (time) => (time - curve.start) / timeUnit.length }));
  const paced = aged.find(({ batch }) => batch === tunnelOf);
  return {
    label: withUnit(analyte, unit),
    height: 380,
    xLabel: `${timeUnit.name} from the batch's start`,
    series: [...(paced ? tunnelSeries(paced.course, paced.age) : []), ...aged.map(seriesOf)],
    guides: limitGuides(limits),
    marks: aged.flatMap((curve) => marksOf(curve, unit)),
  };
}

/** @param {Aged} curve @param {number} index @returns {Series} */
const seriesOf = ({ batch, rows, age }, index) => ({
  label: batch,
  colour: `series-${index % COLOURS}`,
  look: index < COLOURS ? "line" : "dashed",
  ...overTime(rows, age)(({ quality, value }) => (quality === "bad" ? null : value)),
});

/** @param {Aged} curve @param {string} unit */
const marksOf = ({ batch, start, rows, age }, unit) =>
  rows
    .filter(({ value, quality }) => value != null && quality !== "bad")
    .map(({ time, id, value }) => ({
      x: age(time),
      y: value,
      result: id,
      words: () => `${batch} after ${duration((time - start) / SECOND)}: ${number(value)} ${unit}`,
    }));
