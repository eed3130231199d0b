// One result: what it says, why, and the spectrum or image behind it.

import { useMemo } from "preact/hooks";
import { link } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { capitalised, clock, HOUR, listed, microseconds, number, reading } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Process, Verdict } from "../parts/badges.js";
import { Waiting } from "../parts/layout.js";
import { Plot } from "../parts/plot.js";
import { paceInWords } from "../parts/value.js";
import { ExplanationCard } from "./explanation.js";

/** @import { Point, Result, Spectrum } from "../lib/types.js" */
/** @import { Series } from "../parts/plot.js" */

/** @param {{query: URLSearchParams}} props */
export function ResultScreen({ query }) {
  /** @type {{view?: Point, error?: Error, isCurrent: boolean}} */
  const { view, error, isCurrent } = useView("point", { result: query.get("id") });
  if (!view || !isCurrent) return html`<h2>Result</h2><${Waiting} error=${error} />`;
  const { result, process, spectra, thumbnail } = view;
  const acquired = microseconds(result.acquired);
  return html`
    <h2>Result ${result.id}: ${result.sample}</h2>
    <section class="card result">
      <div class="reading">
        <h3>${result.analyte}</h3>
        <p class="value">${reading(result)} <small>${result.unit}</small></p>
        <p class="states">${process && html`<${Process} state=${process} />`} <${Verdict} result=${result} /></p>
        ${result.reasons.map((reason) => html`<p class="reasons">${capitalised(reason)}.</p>`)}
        <p><a href=${link("trends", { monitor: result.monitor, start: acquired - HOUR, end: acquired + HOUR })}>The trend around it</a></p>
      </div>
      <dl>${factsOf(result).map(([term, fact]) => fact && html`<dt>${term}</dt><dd>${fact}</dd>`)}</dl>
    </section>
    ${thumbnail && html`<section class="card"><img src="data:image/jpeg;base64,${thumbnail}" alt="The field's phase image" /></section>`}
    ${spectra.map((spectrum) => html`<${SpectrumCard} key=${spectrum.source} spectrum=${spectrum} />`)}
    ${result.model && html`<${ExplanationCard} result=${result} />`}
    ${!thumbnail && !spectra.length && html`<p class="faint">Retention has removed its spectrum.</p>`}`;
}

/** @param {Result} result @returns {[string, string | false | null][]} */
function factsOf(result) {
  const { value, low, high, t2, q, tunnel } = result;
  const hasInterval = result.quality !== "bad" && value != null && low != null;
  return [
    ["Acquired", listed(clock(result.acquired), result.late && "came late")],
    ["95% interval", hasInterval && `${number(low)} to ${number(high)} ${result.unit}`],
    ["T² and Q", q != null && `${number(t2)} and ${number(q)} times their limits`],
    ["Batch", listed(result.batch, result.phase)],
    ["Course", tunnel && paceInWords(tunnel)],
    ["Role", result.role !== "sample" && result.role],
    ["Variables", listed(...Object.entries(result.variables).map(([name, value]) => `${name} ${number(value)}`))],
    ["From", listed(result.monitor, result.source, result.file)],
    ["Model", result.model.slice(0, 12)],
  ];
}

/** @param {{spectrum: Spectrum}} props */
function SpectrumCard({ spectrum }) {
  const { axis, axis_unit, values, normal, normals, bands, finding, source } = spectrum;
  const series = useMemo(() => {
    /** @template Item @param {Item[]} items */
    const rising = (items) => ((axis[0] ?? 0) > (axis.at(-1) ?? 0) ? items.toReversed() : items);
    const x = rising(axis);
    /** @type {Series[]} */
    const edges = (normal ?? []).map((edge, index) => ({
      label: index ? "" : "normal",
      colour: "tunnel",
      look: "edge",
      x,
      y: rising(edge),
    }));
    return [...edges, { label: "this spectrum", colour: "line", x, y: rising(values) }];
  }, [spectrum]);
  const against = normal
    ? `The band holds nine in ten of ${normals} earlier good spectra.`
    : "There are no earlier good spectra to hold it against.";
  return html`
    <section class="card">
      <${Plot} label="Spectrum from ${source}" height=${320} xLabel=${axis_unit ?? "axis"} series=${series} spans=${bands} />
      <p class="finding">${against} ${finding && `Here, ${finding}.`}</p>
    </section>`;
}
