// From a grab sample to a better model, with no terminal.

import { useView } from "../lib/api.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { MonitorChoice } from "../parts/filters.js";
import { Action, Card, Table, Toolbar, timeOf, Waiting } from "../parts/layout.js";
import { markSample, typeLabValues, uploadSheet } from "./lab-forms.js";
import { LabValues } from "./lab-values.js";
import { Models } from "./models.js";

/** @import { Calibration } from "../lib/types.js" */

const REFRESH_MS = 5000;

/** @param {{query: URLSearchParams}} props */
export function CalibrationScreen({ query }) {
  const { monitors, charts, now } = usePresent();
  const monitor = query.get("monitor") ?? Object.keys(monitors)[0] ?? "";
  /** @type {{view?: Calibration, error?: Error, isCurrent: boolean}} */
  const { view, error, isCurrent } = useView("calibration", { monitor }, REFRESH_MS);
  const own = charts.filter((chart) => chart.monitor === monitor && !chart.is_check);
  /** @param {string} sample */
  const enter = (sample) => typeLabValues(monitor, own, sample, view?.awaited.map(([name]) => name) ?? []);
  const sections = html`
    <${Awaited} samples=${view?.awaited} enter=${enter} />
    <${Models} monitor=${monitor} history=${view?.models} labCount=${view?.lab.length} />
    <${LabValues} values=${view?.lab} />`;
  return html`
    <${Toolbar} title="Calibration">
      <${MonitorChoice} value=${monitor} names=${Object.keys(monitors)} />
      <div class="actions">
        <${Action} needs="operator" class="primary" onClick=${() => markSample(monitor, now)}>Sample drawn<//>
        <${Action} needs="operator" onClick=${() => enter("")}>Type lab values<//>
        <${Action} needs="operator" onClick=${() => uploadSheet(monitor)}>Upload a lab sheet<//>
      </div>
    <//>
    ${view && isCurrent ? sections : html`<${Waiting} error=${error} />`}`;
}

/** @param {{samples: Calibration["awaited"], enter: (sample: string) => void}} props */
function Awaited({ samples, enter }) {
  if (!samples.length) return null;
  const rows = samples.map(([sample, drawn]) => ({
    key: sample,
    cells: {
      Sample: sample,
      Drawn: timeOf(drawn),
      Actions: html`<${Action} needs="operator" onClick=${() => enter(sample)}>Enter its values<//>`,
    },
  }));
  return html`<${Card} title="Samples that await the lab"><${Table} label="Awaited" rows=${rows} /><//>`;
}
