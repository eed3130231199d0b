// What a result's model says about it when asked again: whether it agrees, and which bands make T² and Q.

import { useErrand } from "../lib/api.js";
import { clock, listed, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Waiting } from "../parts/layout.js";
import { Plot } from "../parts/plot.js";

/** @import { Explanation, Result } from "../lib/types.js" */

/** @param {{result: Result}} props */
export function ExplanationCard({ result }) {
  /** @type {{view?: Explanation, error?: Error, retry: () => void}} */
  const { view, error, retry } = useErrand({ do: "explain", result: result.id });
  return html`<section class="card explanation"><h2>Explanation</h2>${view ? html`<${Explained} ...${view} />` : html`<${Waiting} error=${error} retry=${retry} />`}</section>`;
}

/** @param {Explanation} props */
function Explained({ agrees, deployed, specification, contributions }) {
  const limits = Object.entries(specification ?? {}).map(
    ([name, limit]) => limit != null && `${name.replace("_", " ")} ${number(limit)}`,
  );
  const again = agrees
    ? "The model gives the same numbers."
    : html`<b class="problem">■ The model does NOT give the same numbers.</b>`;
  return html`
    <dl>
      <dt>Computed again</dt><dd>${agrees == null ? "Its raw data are no longer kept." : again}</dd>
      <dt>Limits then</dt><dd>${listed(...limits) || "None"}</dd>
      ${deployed && html`<dt>Model in place</dt><dd>${listed(`since ${clock(deployed.time)}`, `by ${deployed.user}`, deployed.detail.reason)}</dd>`}
    </dl>
    ${contributions.flatMap(({ source, axis_unit, centres: x, t2, q }) =>
      Object.entries({ Q: q, "T²": t2 }).map(([name, y]) => {
        const marks = x.map((centre, index) => ({
          x: centre,
          y: y[index] ?? 0,
          words: () => `${number(centre)} ${axis_unit ?? ""}: ${number(y[index])} of the limit`,
        }));
        return html`<${Plot} key=${source + name} label="What each band of ${source} adds to ${name}, over its limit" height=${170} xLabel=${axis_unit ?? "axis"}
          series=${[{ label: name, colour: "line", look: "bars", x, y }]} marks=${marks} guides=${[["", 0, "faint"]]} />`;
      }),
    )}`;
}
