// A monitor's plates or camera fields, one at a time, back from the latest.

import { go, link } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { clock, listed, typedTime } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { Filter, optionsOf, timeIn } from "../parts/filters.js";
import { Input } from "../parts/form.js";
import { Empty, Waiting } from "../parts/layout.js";
import { FieldCard } from "./field.js";
import { PlateCard } from "./plate.js";

/** @import { Chart, Live, Sample } from "../lib/types.js" */

const FOLLOW_MS = 2000;
const LATEST = { result: null, end: null };

/** Return the charts whose latest result is of a plate, or of a field. @param {Live} live @param {Chart["of"]} kind */
export const chartsOf = (live, kind) => live.charts.filter((chart) => chart.of === kind && !chart.is_check);

/** @param {{query: URLSearchParams}} props */
export const Plates = ({ query }) => html`<${Samples} query=${query} kind="plate" title="Plates" />`;

/** @param {{query: URLSearchParams}} props */
export const Fields = ({ query }) => html`<${Samples} query=${query} kind="field" title="Camera fields" />`;

/** @param {{query: URLSearchParams, kind: "plate" | "field", title: string}} props */
function Samples({ query, kind, title }) {
  const charts = chartsOf(usePresent(), kind);
  const monitor = query.get("monitor") ?? charts[0]?.monitor;
  const analytes = charts.filter((chart) => chart.monitor === monitor).map((chart) => chart.analyte);
  if (!monitor || !analytes.length) {
    return html`<h2>${title}</h2><${Empty} title="No ${kind} has been measured">Once one is read, it appears here. <a href=${link("health")}>Health</a> lists the files that were not.<//>`;
  }
  const analyte = query.get("analyte") ?? analytes[0];
  /** @param {{currentTarget: HTMLInputElement}} event */
  const onChange = (event) => go({ result: null, end: typedTime(event.currentTarget.value) });
  return html`
    <h2>${title}</h2>
    <div class="toolbar">
      <${Filter} name="monitor" label="Monitor" value=${monitor} also=${{ ...LATEST, analyte: null }} options=${optionsOf([...new Set(charts.map((chart) => chart.monitor))])} />
      ${kind === "plate" && analytes.length > 1 && html`<${Filter} name="analyte" label="Analyte" value=${analyte} also=${LATEST} options=${optionsOf(analytes)} />`}
      <${Input} name="end" label="The last one up to" type="datetime-local" onChange=${onChange} />
    </div>
    <${Shown} asked=${{ monitor, analyte, result: query.get("result"), end: timeIn(query, "end") }} />`;
}

/** @param {{asked: import("../lib/types.js").Query}} props */
function Shown({ asked }) {
  const isFollowing = !(asked.result || asked.end);
  /** @type {{view?: Sample, error?: Error}} */
  const { view, error } = useView("sample", asked, isFollowing ? FOLLOW_MS : Infinity);
  if (!view) return html`<${Waiting} error=${error} />`;
  const { result, earlier, later, field } = view;
  return html`
    <div class="actions browsing">
      <button disabled=${!earlier} onClick=${() => go({ result: earlier, end: null })}>Earlier</button>
      <button disabled=${!later} onClick=${() => go({ result: later, end: null })}>Later</button>
      <button disabled=${isFollowing} onClick=${() => go(LATEST)}>Follow the latest</button>
      <h3>${listed(result.file, clock(result.acquired), result.batch && `batch ${result.batch}`)}</h3>
    </div>
    ${field ? html`<${FieldCard} field=${field} result=${result} />` : html`<${PlateCard} sample=${view} />`}`;
}
