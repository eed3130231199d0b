// A plate of an assay: whether it passes, its standard curve, and each well's signal.

import { useMemo } from "preact/hooks";
import { useErrand } from "../lib/api.js";
import { listed, number, sentence, withUnit } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Card, Waiting } from "../parts/layout.js";
import { Plot } from "../parts/plot.js";
import { along } from "../parts/series.js";
import { flagOf, WellGrid } from "../parts/well-grid.js";

/** @import { AssayPlate, AssayWell, StandardCurve, Well } from "../lib/types.js" */
/** @import { PlotProps } from "../parts/plot.js" */

/** @param {{first: number, results: Well[]}} props `first` is the id of one of the plate's results */
export function Assay({ first, results }) {
  /** @type {{view?: AssayPlate, error?: Error, retry: () => void}} */
  const { view, error, retry } = useErrand({ do: "curve", result: first });
  const plot = useMemo(() => view?.curve && plotOf(view.curve, view.unit), [view]);
  if (!view) return html`<${Card}><${Waiting} error=${error} retry=${retry} /><//>`;
  const { failures, notes, parameters, wells } = view;
  const failed = html`<b class="process out">■ The plate fails</b> ${sentence(failures.join("; "))}`;
  const fitted = Object.entries(parameters).map(([name, value]) => `${name} ${number(value)}`);
  return html`
    <${Card}>
      <p class="plate-verdict">${failures.length ? failed : html`<b>✓ The plate passes</b>`}</p>
      ${notes.map((note) => html`<p class="faint">${sentence(note)}</p>`)}
      ${plot && html`<${Plot} ...${plot} />`}
      <p class="faint">${listed(...fitted)}</p>
    <//>
    <${Card}><${WellGrid} label="Signal" cells=${wells.map((well) => cellOf(well, view, results))} /><//>`;
}

/** @param {AssayWell} well @param {AssayPlate} plate @param {Well[]} results */
function cellOf({ well, sample, role, known, signal, is_over }, { curve, failures }, results) {
  const own = results.find(({ result }) => result.sample === sample);
  const isFailed = curve?.marks.some((mark) => mark.kind === "failed" && mark.well === well);
  const unread = is_over ? "over" : "invalid";
  return {
    well,
    name: role === "standard" ? `std ${number(known)}` : sample,
    text: signal == null ? unread : number(signal),
    value: signal,
    flag: isFailed ? "a failed standard" : !failures.length && own && flagOf(own), // a plate's failure is said once
    result: own?.result.id,
  };
}

/** @param {StandardCurve} curve @param {string} unit @returns {PlotProps} */
function plotOf({ line, marks, span, is_logarithmic }, unit) {
  const inOrder = marks.toSorted((a, b) => a.concentration - b.concentration);
  const column = along(inOrder, ({ concentration }) => concentration);
  /** @param {string} wanted */
  const ofKind = (wanted) => column(({ kind, signal }) => (kind === wanted ? signal : null));
  const [least, most] = [inOrder[0]?.concentration ?? span[0], inOrder.at(-1)?.concentration ?? span[1]];
  const margin = (most - least) / 20;
  const [from, to] = is_logarithmic ? [least / 1.3, most * 1.3] : [least - margin, most + margin];
  return {
    label: "Standard curve, grey outside its range",
    height: 300,
    xLabel: withUnit("Concentration in the well", unit),
    isLogarithmic: is_logarithmic,
    across: [from, to],
    ranges: [
      [from, span[0]],
      [span[1], to],
    ],
    series: [
      { label: "curve", colour: "ink", look: "thick", ...along(line, ([x]) => x)(([, signal]) => signal) },
      { label: "standard", colour: "faint", look: "squares", ...ofKind("standard") },
      { label: "failed standard", colour: "high", look: "squares", ...ofKind("failed") },
      { label: "sample", colour: "line", look: "dots", ...ofKind("sample") },
    ],
    marks: marks.map(({ concentration, signal, kind, well }) => ({
      x: concentration,
      y: signal,
      words: () => listed(well, kind, `${number(concentration)} ${unit}`, `signal ${number(signal)}`),
    })),
  };
}
