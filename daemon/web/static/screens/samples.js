// A monitor's plates or camera fields, one at a time, back from the latest.

import { go, link, timeIn } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { clock, listed, typedTime } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { Choice, MonitorChoice } from "../parts/filters.js";
import { ask, optionsOf, timeField } from "../parts/form.js";
import { Empty, Toolbar, Waiting } from "../parts/layout.js";
import { FieldCard } from "./field.js";
import { PlateCard } from "./plate.js";

/** @import { Chart, Live, Query, Sample } from "../lib/types.js" */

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
    const health = html`<a href=${link("health")}>Health</a>`;
    return html`
      <h2>${title}</h2>
      <${Empty} title="No ${kind} has been measured">Measure one. ${health} lists the files that were not read.<//>`;
  }
  const analyte = query.get("analyte") ?? analytes[0];
  const monitors = [...new Set(charts.map((chart) => chart.monitor))];
  const analyteChoice = html`
    <${Choice} name="analyte" label="Analyte" value=${analyte} also=${LATEST} options=${optionsOf(analytes)} />`;
  const asked = { monitor, analyte, result: query.get("result"), end: timeIn(query, "end") };
  return html`
    <${Browser} title=${title} asked=${asked}>
      <${MonitorChoice} value=${monitor} names=${monitors} also=${{ ...LATEST, analyte: null }} />
      ${kind === "plate" && analytes.length > 1 && analyteChoice}
    <//>`;
}

/** @param {{title: string, asked: Query, children: import("preact").ComponentChildren}} props */
function Browser({ title, asked, children }) {
  const isFollowing = !(asked.result || asked.end);
  /** @type {{view?: Sample, error?: Error}} */
  const { view, error } = useView("sample", asked, isFollowing ? FOLLOW_MS : Infinity);
  /** @param {string} label @param {Query | false} changes false where it leads nowhere */
  const step = (label, changes) =>
    html`<button aria-disabled=${!changes} onClick=${() => changes && go(changes)}>${label}</button>`;
  return html`
    <${Toolbar} title=${title}>
      ${children}
      <div class="actions">
        ${step("Earlier", view?.earlier != null && { result: view.earlier, end: null })}
        ${step("Later", view?.later != null && { result: view.later, end: null })}
        ${step("Latest", !isFollowing && LATEST)}
        <button onClick=${chooseDate}>Date</button>
      </div>
    <//>
    ${view ? html`<${Shown} sample=${view} />` : html`<${Waiting} error=${error} />`}`;
}

const chooseDate = () =>
  ask({
    title: "Choose a date",
    action: "Show",
    fields: [{ ...timeField("end", "The last one up to"), required: true }],
    submit: async (typed) => go({ result: null, end: typedTime(typed("end")) }),
  });

/** @param {{sample: Sample}} props */
function Shown({ sample }) {
  const { result, field } = sample;
  return html`
    <h3 class="origin">${listed(result.file, clock(result.acquired), result.batch && `batch ${result.batch}`)}</h3>
    ${field ? html`<${FieldCard} field=${field} result=${result} />` : html`<${PlateCard} sample=${sample} />`}`;
}
