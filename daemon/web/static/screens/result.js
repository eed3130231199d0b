// One result: what it says, why, and the spectrum or image behind it.

import { useMemo } from "preact/hooks";
import { link } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { clock, HOUR, listed, microseconds, number, reading, sentence } from "../lib/format.js";
import { html } from "../lib/html.js";
import { States } from "../parts/badges.js";
import { Card, Facts, Waiting } from "../parts/layout.js";
import { ZoomablePlot } from "../parts/plot.js";
import { paceInWords } from "../parts/value.js";
import { ExplanationCard } from "./explanation.js";

/** @import { Point, Result, Spectrum } from "../lib/types.js" */
/** @import { Series } from "../parts/plot.js" */

/** @param {{query: URLSearchParams}} props */
export function ResultScreen({ query }) {
  /** @type {{view?: Point, error?: Error, isCurrent: boolean}} */
  const { view, error, isCurrent } = useView("point", { result: query.get("id") });
  if (!view || !isCurrent) return html`<h2>Result</h2><${Waiting} error=${error} />`;
  const { result, spectra, thumbnail } = view;
  const image = html`<img src="data:image/jpeg;base64,${thumbnail}" alt="The field's phase image" />`;
  return html`
    <h2>Result ${result.id}: ${result.sample}</h2>
    <${Card} kind="result"><${Reading} ...${view} /><${Facts} facts=${factsOf(result)} /><//>
    ${thumbnail && html`<${Card}>${image}<//>`}
    ${spectra.map((spectrum) => html`<${SpectrumCard} key=${spectrum.source} spectrum=${spectrum} />`)}
    ${!thumbnail && !spectra.length && html`<p class="faint">Retention has removed its spectrum.</p>`}
    ${result.model && html`<${ExplanationCard} result=${result} />`}`;
}

/** @param {Point} props */
function Reading({ result, process }) {
  const acquired = microseconds(result.acquired);
  const around = link("trends", { monitor: result.monitor, start: acquired - HOUR, end: acquired + HOUR });
  return html`
    <div class="reading">
      <h3>${result.analyte}</h3>
      <p class="value">${reading(result)} <small>${result.unit}</small></p>
      <${States} result=${result} process=${process} />
      ${result.reasons.map((reason) => html`<p class="reasons">${sentence(reason)}</p>`)}
      <p><a href=${around}>The trend around it</a></p>
    </div>`;
}

/** @param {Result} result */
function factsOf(result) {
  const { value, low, high, t2, q, tunnel } = result;
  const hasInterval = result.quality !== "bad" && value != null && low != null;
  return {
    Acquired: listed(clock(result.acquired), result.late && "came late"),
    "95% interval": hasInterval && `${number(low)} to ${number(high)} ${result.unit}`,
    "T² and Q": q != null && `${number(t2)} and ${number(q)} times their limits`,
    Batch: listed(result.batch, result.phase),
    Course: tunnel && paceInWords(tunnel),
    Role: result.role !== "sample" && result.role,
    Variables: listed(...Object.entries(result.variables).map(([name, value]) => `${name} ${number(value)}`)),
    From: listed(result.monitor, result.source, result.file),
    Model: result.model.slice(0, 12),
  };
}

/** @param {{spectrum: Spectrum}} props */
function SpectrumCard({ spectrum }) {
  const { axis, axis_unit, values, normal, normals, bands, finding, source } = spectrum;
  const series = useMemo(() => seriesOf(spectrum), [spectrum]);
  // A plate reader's single wavelength makes no curve.
  if (axis.length === 1) return html`<p>Its signal at ${number(axis[0])} ${axis_unit} is ${number(values[0])}.</p>`;
  const against = normal
    ? `The band holds nine in ten of ${normals} earlier good spectra.`
    : "There are no earlier good spectra to hold it against.";
  return html`
    <${Card}>
      <${ZoomablePlot} label="Spectrum from ${source}" height=${320} xLabel=${axis_unit ?? "Position"}
        series=${series} spans=${bands} />
      <p class="finding">${against} ${finding && `Here, ${finding}.`}</p>
    <//>`;
}

/** @param {Spectrum} spectrum @returns {Series[]} */
function seriesOf({ axis, values, normal }) {
  /** @template Item @param {Item[]} items */
  const rising = (items) => ((axis[0] ?? 0) > (axis.at(-1) ?? 0) ? items.toReversed() : items);
  const x = rising(axis);
  /** @type {Series[]} */
  const edges = (normal ?? []).map((edge) => ({ label: "normal", colour: "tunnel", look: "edge", x, y: rising(edge) }));
  return [...edges, { label: "this spectrum", colour: "line", x, y: rising(values) }];
}
