// From a grab sample to a better model, with no terminal.

import { link } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { capitalised, clock, inLocalTime, NONE, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { mayTry, usePresent } from "../lib/live.js";
import { Filter, optionsOf } from "../parts/filters.js";
import { Empty, Table, Waiting } from "../parts/layout.js";
import { markSample, typeLabValues, uploadSheet } from "./lab-forms.js";
import { Models } from "./models.js";

/** @import { Calibration } from "../lib/types.js" */

const REFRESH_MS = 5000;
const LISTED_VALUES = 100;

/** @param {{query: URLSearchParams}} props */
export function CalibrationScreen({ query }) {
  const present = usePresent();
  const monitor = query.get("monitor") ?? Object.keys(present.monitors)[0] ?? "";
  /** @type {{view?: Calibration, error?: Error, isCurrent: boolean}} */
  const { view, error, isCurrent } = useView("calibration", { monitor }, REFRESH_MS);
  const charts = present.charts.filter((chart) => chart.monitor === monitor && !chart.is_check);
  const mayEnter = mayTry(present, "operator");
  /** @param {string} sample */
  const type = (sample) => () => typeLabValues(monitor, charts, sample, view?.awaited.map(([name]) => name) ?? []);
  const awaited = (view?.awaited ?? []).map(([sample, drawn]) => ({
    key: sample,
    cells: [
      sample,
      html`<time>${clock(drawn)}</time>`,
      mayEnter && html`<button onClick=${type(sample)}>Enter its values</button>`,
    ],
  }));
  const buttons = html`
    <button class="primary" onClick=${() => markSample(monitor)}>Sample drawn</button>
    <button onClick=${type("")}>Type lab values</button>
    <button onClick=${() => uploadSheet(monitor)}>Upload a lab sheet</button>`;
  const sections = html`
    ${awaited.length > 0 && html`<section class="card"><h2>Samples that await the lab</h2><${Table} label="Awaited" headings=${["Sample", "Drawn", "Actions"]} rows=${awaited} /></section>`}
    <${Models} monitor=${monitor} history=${view?.models} labCount=${view?.lab.length} />
    <section class="card"><h2>Lab values (${view?.lab.length})</h2><${LabValues} values=${view?.lab} /></section>`;
  return html`
    <h2>Calibration</h2>
    <div class="toolbar">
      <${Filter} name="monitor" label="Monitor" value=${monitor} options=${optionsOf(Object.keys(present.monitors))} />
      ${mayEnter && html`<div class="actions">${buttons}</div>`}
    </div>
    ${view && isCurrent ? sections : html`<${Waiting} error=${error} />`}`;
}

/** @param {{values: Calibration["lab"]}} props */
function LabValues({ values }) {
  if (!values.length) {
    return html`<${Empty} title="There is no lab value yet">Press Sample drawn as you take one. When the lab has its value, type it or upload the sheet.<//>`;
  }
  const rows = values.slice(0, LISTED_VALUES).map(({ lab, shadow }) => ({
    key: lab.id,
    cells: [
      html`<time>${clock(lab.time)}</time>`,
      lab.sample,
      `${lab.analyte} (${lab.unit})`,
      lab.bound || number(lab.value),
      lab.result
        ? html`<a href=${link("result", { id: lab.result })}>${lab.predicted == null ? "No value" : number(lab.predicted)}</a>`
        : NONE,
      number(shadow),
      capitalised(inLocalTime(lab.doubt)),
    ],
  }));
  return html`<${Table} label="Lab values" headings=${["Drawn", "Sample", "Analyte", "Lab", "Model then", "Shadow", "Note"]} rows=${rows} />`;
}
