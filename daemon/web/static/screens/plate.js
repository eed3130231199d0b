// One plate: its wells, its samples and, for an assay, its verdict and its standard curve.

import { link } from "../lib/address.js";
import { useErrand } from "../lib/api.js";
import { capitalised, listed, number, reading } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Process, Verdict } from "../parts/badges.js";
import { Table, Waiting } from "../parts/layout.js";
import { Plot } from "../parts/plot.js";
import { WellGrid } from "../parts/well-grid.js";
import { placed } from "./trend-series.js";

/** @import { AssayPlate, Sample, Well } from "../lib/types.js" */
/** @import { Series } from "../parts/plot.js" */

/** @param {{sample: Sample}} props */
export function PlateCard({ sample: { result, wells, is_assay } }) {
  const cells = wells.map(({ well, result, process }) => ({
    well,
    name: result.role === "sample" ? "" : result.role,
    text: reading(result),
    value: result.quality === "bad" ? null : result.value,
    flag: process.level === "out" ? process.words : result.quality !== "good" && result.quality,
    result: result.id,
  }));
  return html`
    ${is_assay ? html`<${Assay} first=${wells[0]?.result.id ?? result.id} wells=${wells} />` : html`<section class="card"><${WellGrid} label=${`${result.analyte} (${result.unit})`} cells=${cells} /></section>`}
    <section class="card"><${Table} label="Results" headings=${["Well", "Sample", "Value", "State", "Reasons"]} rows=${wells.map(rowOf)} /></section>`;
}

/** @param {Well} well */
const rowOf = ({ well, result, process }) => ({
  key: result.id,
  cells: [
    well,
    html`<a href=${link("result", { id: result.id })}>${listed(result.sample, result.role !== "sample" && result.role)}</a>`,
    `${reading(result)} ${result.unit}`,
    html`<span class="states">${result.role === "sample" && html`<${Process} state=${process} />`} <${Verdict} result=${result} /></span>`,
    result.reasons.join("; "),
  ],
});

/** @param {{first: number, wells: Well[]}} props */
function Assay({ first, wells }) {
  /** @type {{view?: AssayPlate, error?: Error, retry: () => void}} */
  const { view, error, retry } = useErrand({ do: "curve", result: first });
  if (!view) return html`<${Waiting} error=${error} retry=${retry} />`;
  const { failures, notes, curve, parameters, unit } = view;
  const cells = view.wells.map(([well, name, , value, isOver]) => {
    const result = wells.find((other) => other.result.sample === name)?.result;
    const isFailed = curve?.marks.some(([, , kind, place]) => kind === "failed" && place === well);
    const flag = isFailed ? "a failed standard" : !failures.length && result?.quality !== "good" && result?.quality;
    return {
      well,
      name,
      text: value == null ? (isOver ? "over" : "invalid") : number(value),
      value,
      flag,
      result: result?.id,
    };
  });
  return html`
    <section class="card">
      <p class="plate-verdict">${failures.length ? html`<b class="process out">■ The plate fails</b> ${capitalised(failures.join("; "))}.` : html`<b>✓ The plate passes</b>`}</p>
      ${notes.map((note) => html`<p class="faint">${capitalised(note)}.</p>`)}
      ${curve && html`<${Curve} curve=${curve} unit=${unit} />`}
      <p class="faint">${listed(...Object.entries(parameters).map(([name, value]) => `${name} ${number(value)}`))}</p>
    </section>
    <section class="card"><${WellGrid} label="Signal" cells=${cells} /></section>`;
}

/** @param {{curve: NonNullable<AssayPlate["curve"]>, unit: string}} props */
function Curve({ curve: { line, marks, span, is_logarithmic }, unit }) {
  /** @param {string} label @param {string} kind @param {string} colour @param {Series["look"]} look */
  const ofKind = (label, kind, colour, look) => {
    const { x, column } = placed(
      marks.filter((mark) => mark[2] === kind).sort((a, b) => a[0] - b[0]),
      Number,
      false,
    );
    return { label, colour, look, x, y: column((mark) => mark[1]) };
  };
  const series = [
    { label: "curve", colour: "ink", look: "thick", x: line.map(([x]) => x), y: line.map(([, y]) => y) },
    ofKind("standard", "standard", "faint", "squares"),
    ofKind("failed standard", "failed", "high", "squares"),
    ofKind("sample", "sample", "line", "dots"),
  ];
  const points = marks.map(([x, y, kind, well]) => ({
    x,
    y,
    words: () => listed(well, kind, `${number(x)} ${unit}`, `signal ${number(y)}`),
  }));
  return html`<${Plot} label="Standard curve, with its range shaded" height=${300} xLabel=${`Concentration in the well ${unit && `(${unit})`}`}
    isLogarithmic=${is_logarithmic} series=${series} marks=${points} ranges=${[span]} />`;
}
