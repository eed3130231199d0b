// A monitor's live model and its candidate in shadow: how they compare, and the steps between them.

import { Refusal, useErrand } from "../lib/api.js";
import { capitalised, clock, inLocalTime, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { mayTry, usePresent } from "../lib/live.js";
import { REASON, sendLoggedIn, uploaded } from "../parts/commands.js";
import { ask } from "../parts/form.js";
import { Table, Waiting } from "../parts/layout.js";

/** @import { Calibration, Comparisons } from "../lib/types.js" */

const SHOWN_DIGITS = 12;
const OVERRULE = ". --force overrules this";

/** @param {{monitor: string, history: Calibration["models"], labCount: number}} props */
export function Models({ monitor, history, labCount }) {
  const present = usePresent();
  const { model = "", shadow = "", update = "" } = present.monitors[monitor] ?? {};
  const buttons = html`
    <div class="actions">
      ${shadow && html`<button class="primary" onClick=${() => promote(monitor)}>Promote</button>`}
      ${shadow && html`<button onClick=${() => takeStep(monitor, "stop shadow", "Stop the shadow")}>Stop the shadow</button>`}
      <button onClick=${() => tryInShadow(monitor)}>Try a model in shadow</button>
      ${history.length > 1 && html`<button onClick=${() => takeStep(monitor, "roll back", "Roll back")}>Roll back</button>`}
    </div>`;
  const rows = history.map(({ time, user, words, reason }, key) => ({
    key,
    cells: [html`<time>${clock(time)}</time>`, capitalised(words), reason, user],
  }));
  return html`
    <section class="card models">
      <h2>Models</h2>
      <dl>
        <dt>Live</dt><dd>${model ? html`<code>${model.slice(0, SHOWN_DIGITS)}</code>` : "None yet: spectra are only collected"}</dd>
        <dt>In shadow</dt>
        <dd>${shadow ? html`<code>${shadow.slice(0, SHOWN_DIGITS)}</code>` : html`None. With <code>prepare_update</code> in the config, each lab import puts one here.`}</dd>
        ${update && html`<dt>Update</dt><dd>${capitalised(inLocalTime(update))}</dd>`}
      </dl>
      ${shadow && html`<${Comparison} key=${`${model} ${shadow} ${labCount}`} monitor=${monitor} />`}
      ${mayTry(present, "engineer") && buttons}
      <details><summary>${history.length} change(s) of model</summary><${Table} label="Changes of model" headings=${["Time", "What", "Reason", "By"]} rows=${rows} /></details>
    </section>`;
}

/** @param {{monitor: string}} props */
function Comparison({ monitor }) {
  /** @type {{view?: Comparisons, error?: Error, retry: () => void}} */
  const { view, error, retry } = useErrand({ do: "compare", monitor });
  if (!view) return html`<${Waiting} error=${error} retry=${retry} />`;
  /** @param {number} share */
  const percent = (share) => `${Math.round(100 * share)}%`;
  const rows = view.comparisons.flatMap(({ analyte, results, lab_results, ...scores }) => [
    {
      key: `${analyte} live`,
      cells: [analyte, "Live", `${percent(scores.live_good)} of ${results}`, number(scores.live_rmse), lab_results],
    },
    {
      key: `${analyte} shadow`,
      cells: [
        analyte,
        "Shadow",
        `${percent(scores.shadow_good)} of ${results}`,
        number(scores.shadow_rmse),
        lab_results,
      ],
    },
  ]);
  return html`
    <${Table} label="Live and shadow against the lab" headings=${["Analyte", "Model", "Good results", "RMSE against the lab", "Lab values"]} rows=${rows} />
    ${view.objections.map((objection) => html`<p class="problem">▲ Against promoting it: ${objection}.</p>`)}
    ${view.remarks.map((remark) => html`<p class="faint">${remark}.</p>`)}
    <div class="actions"><button onClick=${retry}>Compare again</button></div>`;
}

/** @param {string} monitor @param {string} step @param {string} action */
const takeStep = (monitor, step, action) =>
  ask({
    title: `${action} on ${monitor}`,
    action,
    fields: [REASON],
    submit: (typed) => sendLoggedIn("model", { monitor, step, reason: typed("reason") }),
  });

/** @param {string} monitor */
const tryInShadow = (monitor) =>
  ask({
    title: `Try a model in shadow on ${monitor}`,
    action: "Start the shadow",
    note: "Its results are only compared. They raise no alarm, and go nowhere else.",
    fields: [{ name: "model", label: "Model file", type: "file", accept: ".onnx", required: true }, REASON],
    submit: async (typed, form) =>
      sendLoggedIn("model", { monitor, step: "shadow", reason: typed("reason"), ...(await uploaded(form, "model")) }),
  });

/** @param {string} monitor */
const promote = (monitor) =>
  ask({
    title: `Promote the candidate on ${monitor}`,
    action: "Promote",
    fields: [REASON],
    async submit(typed) {
      const step = { monitor, step: "promote", reason: typed("reason") };
      try {
        await sendLoggedIn("model", step);
      } catch (error) {
        if (!(error instanceof Refusal && error.message.endsWith(OVERRULE))) throw error;
        const note = `${capitalised(error.message.slice(0, -OVERRULE.length))}.`;
        const submit = () => sendLoggedIn("model", { ...step, force: true });
        if (!(await ask({ title: "Overrule this?", action: "Promote all the same", isDoubtful: true, note, submit })))
          throw new Error(note);
      }
    },
  });
