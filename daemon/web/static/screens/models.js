// A monitor's live model and its candidate in shadow: how they compare, and the steps between them.

import { Refusal, useErrand } from "../lib/api.js";
import { capitalised, counted, number, sentence } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { REASON, sendLoggedIn, uploaded } from "../parts/commands.js";
import { ask } from "../parts/form.js";
import { Action, Card, Facts, Table, timeOf, Waiting } from "../parts/layout.js";

/** @import { Calibration, Comparisons } from "../lib/types.js" */

const SHOWN_DIGITS = 12;
const OVERRULE = ". --force overrules this";

/** @param {string} model its hash */
const named = (model) => html`<code>${model.slice(0, SHOWN_DIGITS)}</code>`;

/** @param {{monitor: string, history: Calibration["models"], labCount: number}} props */
export function Models({ monitor, history, labCount }) {
  const { model = "", shadow = "", update = "" } = usePresent().monitors[monitor] ?? {};
  const noShadow = html`None. With <code>prepare_update</code> in the config, each lab import puts one here.`;
  const facts = {
    Live: model ? named(model) : "None yet: spectra are only collected",
    "In shadow": shadow ? named(shadow) : noShadow,
    Update: update && sentence(update),
  };
  /** @param {string} label @param {() => void} form */
  const action = (label, form) => html`<${Action} needs="engineer" onClick=${form}>${label}<//>`;
  return html`
    <${Card} title="Models">
      <${Facts} facts=${facts} />
      ${shadow && html`<${Comparison} key=${`${model} ${shadow} ${labCount}`} monitor=${monitor} />`}
      <div class="actions">
        ${shadow && action("Promote", () => promote(monitor))}
        ${shadow && action("Stop the shadow", () => takeStep(monitor, "stop shadow", "Stop the shadow"))}
        ${action("Try a model in shadow", () => tryInShadow(monitor))}
        ${history.length > 1 && action("Roll back", () => takeStep(monitor, "roll back", "Roll back"))}
      </div>
      <${Changes} history=${history} />
    <//>`;
}

/** @param {{history: Calibration["models"]}} props */
function Changes({ history }) {
  if (!history.length) return null;
  const rows = history.map(({ time, user, words, reason }) => ({
    cells: { Time: timeOf(time), What: capitalised(words), Reason: reason, By: user },
  }));
  return html`
    <details>
      <summary>${counted(history.length, "change")} of model</summary>
      <${Table} label="Changes of model" rows=${rows} />
    </details>`;
}

/** @param {{monitor: string}} props */
function Comparison({ monitor }) {
  /** @type {{view?: Comparisons, error?: Error, retry: () => void}} */
  const { view, error, retry } = useErrand({ do: "compare", monitor });
  if (!view) return html`<${Waiting} error=${error} retry=${retry} />`;
  return html`
    <${Table} label="Live and shadow against the lab" rows=${view.comparisons.flatMap(scoresOf)} />
    ${view.objections.map((objection) => html`<p class="problem">▲ Against promoting it: ${objection}.</p>`)}
    ${view.remarks.map((remark) => html`<p class="faint">${sentence(remark)}</p>`)}
    <div class="actions quiet"><button onClick=${retry}>Compare again</button></div>`;
}

/** @param {Comparisons["comparisons"][number]} comparison */
function scoresOf({ analyte, results, lab_results, ...scores }) {
  /** @param {string} model @param {number} good a share @param {number | null} rmse */
  const rowOf = (model, good, rmse) => ({
    cells: {
      Analyte: analyte,
      Model: model,
      "Good results": `${Math.round(100 * good)}% of ${results}`,
      "RMSE against the lab": number(rmse),
      "Lab values": lab_results,
    },
  });
  return [rowOf("Live", scores.live_good, scores.live_rmse), rowOf("Shadow", scores.shadow_good, scores.shadow_rmse)];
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
        const note = sentence(error.message.slice(0, -OVERRULE.length));
        const submit = () => sendLoggedIn("model", { ...step, force: true });
        const question = { title: "Overrule this?", action: "Promote all the same", isDoubtful: true, note, submit };
        if (!(await ask(question))) throw new Error(note);
      }
    },
  });
