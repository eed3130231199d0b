// Several batches over their ages, inside the tunnel of one of them.

import { link } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { HOUR, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { Filter, optionsOf } from "../parts/filters.js";
import { Empty, Waiting } from "../parts/layout.js";
import { Plot } from "../parts/plot.js";
import { limitGuides, placed, tunnelSeries } from "./trend-series.js";

/** @import { BatchCurve, Chart } from "../lib/types.js" */
/** @import { Series } from "../parts/plot.js" */

const COLOURS = 6;
const REFRESH_MS = 30_000;

/** @param {{query: URLSearchParams}} props */
export function Overlay({ query }) {
  const { charts, monitors } = usePresent();
  const [monitor, batches] = [query.get("monitor"), query.getAll("batch")];
  const tunnelOf = query.get("tunnel") ?? batches[0];
  if (!batches.length)
    return html`<${Empty} title="No batch is chosen">Tick some under <a href=${link("batches")}>Batches</a>.<//>`;
  return html`
    <h2>Batches overlaid</h2>
    <div class="toolbar">
      <${Filter} name="monitor" label="Monitor" value=${monitor} options=${optionsOf(Object.keys(monitors))} />
      <${Filter} name="tunnel" label="Tunnel at the pace of" value=${tunnelOf} options=${optionsOf(batches)} />
    </div>
    ${charts.filter((chart) => chart.monitor === monitor).map((chart) => html`<${Curves} key=${chart.analyte} chart=${chart} batches=${batches} tunnelOf=${tunnelOf} />`)}`;
}

/** @param {{chart: Chart, batches: string[], tunnelOf: string}} props */
function Curves({ chart: { monitor, analyte, unit, limits }, batches, tunnelOf }) {
  /** @type {{view?: BatchCurve[], error?: Error}} */
  const { view, error } = useView("overlay", { monitor, analyte, batch: batches }, REFRESH_MS);
  if (!view) return html`<${Waiting} error=${error} />`;
  const curves = view.map((curve) => ({ ...curve, age: (/** @type {number} */ time) => (time - curve.start) / HOUR }));
  const paced = curves.find((curve) => curve.batch === tunnelOf);
  /** @type {Series[]} */
  const series = curves.map(({ batch, rows, age }, index) => {
    const { x, column } = placed(
      rows.filter((row) => row[5] !== "bad"),
      age,
    );
    return {
      label: batch,
      colour: `series-${index % COLOURS}`,
      look: index < COLOURS ? "line" : "dashed",
      x,
      y: column((row) => row[2]),
    };
  });
  const marks = curves.flatMap(({ batch, rows, age }) =>
    rows
      .filter(([, , value, , , quality]) => value != null && quality !== "bad")
      .map(([time, id, y]) => ({
        x: age(time),
        y,
        href: link("result", { id }),
        words: () => `${batch} at ${number(age(time))} h: ${number(y)} ${unit}`,
      })),
  );
  const tunnel = paced ? tunnelSeries(paced.course, paced.age) : [];
  return html`
    <section class="card">
      <${Plot} label="${analyte} (${unit})" height=${340} xLabel="Hours from the batch's start" series=${[...tunnel, ...series]} marks=${marks} guides=${limitGuides(limits)} />
      ${!paced?.course.length && html`<p class="faint">${tunnelOf} was held to no tunnel. With <code>drift: {target: course}</code>, <code>titerwatch learn --batch</code> names the golden batches.</p>`}
    </section>`;
}
