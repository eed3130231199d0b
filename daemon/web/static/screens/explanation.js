// What a result's model says about it when asked again: whether it agrees, and which bands make T² and Q.

import { useMemo } from "preact/hooks";
import { useErrand } from "../lib/api.js";
import { clock, listed, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Card, Facts, Waiting } from "../parts/layout.js";
import { Plot } from "../parts/plot.js";

/** @import { Explanation, Result } from "../lib/types.js" */
/** @import { PlotProps } from "../parts/plot.js" */

const LIMIT_NAMES = { low: "lower", high: "upper", warn_low: "lower warning", warn_high: "upper warning" };

/** @param {{result: Result}} props */
export function ExplanationCard({ result }) {
  /** @type {{view?: Explanation, error?: Error, retry: () => void}} */
  const { view, error, retry } = useErrand({ do: "explain", result: result.id });
  const plots = useMemo(() => view?.contributions.flatMap(plotsOf) ?? [], [view]);
  return html`
    <${Card} title="Explanation" kind="explanation">
      ${view ? html`<${Facts} facts=${factsOf(view)} />` : html`<${Waiting} error=${error} retry=${retry} />`}
      ${plots.map((plot) => html`<${Plot} key=${plot.label} ...${plot} />`)}
    <//>`;
}

/** @param {Explanation} explanation */
function factsOf({ agrees, deployed, specification }) {
  const limits = Object.entries(LIMIT_NAMES).map(([key, name]) => {
    const limit = specification?.[/** @type {keyof typeof LIMIT_NAMES} */ (key)];
    return limit != null && `${name} ${number(limit)}`;
  });
  const again = agrees
    ? "The model gives the same numbers."
    : html`<b class="problem">■ The model does NOT give the same numbers.</b>`;
  return {
    "Computed again": agrees == null ? "Its raw data are no longer kept." : again,
    "Limits then": listed(...limits) || "None",
    "Model in place":
      deployed && listed(`since ${clock(deployed.time)}`, `by ${deployed.user}`, deployed.detail.reason),
  };
}

/** @param {Explanation["contributions"][number]} contributions @returns {PlotProps[]} */
const plotsOf = ({ source, axis_unit, centres, t2, q }) =>
  Object.entries({ Q: q, "T²": t2 }).map(([statistic, shares]) => ({
    label: `What each band of ${source} adds to ${statistic}, over its limit`,
    height: 170,
    xLabel: axis_unit ?? "Position",
    series: [{ label: "", colour: "line", look: "bars", x: centres, y: shares }],
    guides: [{ label: "", y: 0, colour: "faint" }],
    marks: centres.map((centre, index) => ({
      x: centre,
      y: shares[index] ?? 0,
      words: () => `${number(centre)} ${axis_unit ?? ""}: ${number(shares[index])} times the limit`,
    })),
  }));
