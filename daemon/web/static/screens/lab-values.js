// A monitor's lab values, beside what its live model and its candidate in shadow gave.

import { useMemo } from "preact/hooks";
import { link } from "../lib/address.js";
import { listed, NONE, number, sentence, withUnit } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Card, Empty, Table, timeOf } from "../parts/layout.js";
import { Plot } from "../parts/plot.js";
import { along } from "../parts/series.js";

/** @import { Calibration } from "../lib/types.js" */
/** @import { PlotProps } from "../parts/plot.js" */
/** @typedef {Calibration["lab"][number]} LabValue */

const LISTED_VALUES = 100;

/** @param {{values: LabValue[]}} props */
export function LabValues({ values }) {
  const plots = useMemo(() => plotsOf(values), [values]);
  if (!values.length) {
    const next = "Press Sample drawn as you take one. When the lab has its value, type it or upload the sheet.";
    return html`<${Empty} title="There is no lab value yet">${next}<//>`;
  }
  const title = values.length > LISTED_VALUES ? `The last ${LISTED_VALUES} lab values` : "Lab values";
  return html`
    ${plots.length > 0 && html`<${Card} kind="parity">${plots.map((plot) => html`<${Plot} ...${plot} />`)}<//>`}
    <${Card} title=${title}><${Table} label="Lab values" rows=${values.slice(0, LISTED_VALUES).map(rowOf)} /><//>`;
}

/** @param {LabValue} value */
function rowOf({ lab, shadow }) {
  const predicted = lab.predicted == null ? "No value" : number(lab.predicted);
  const cells = {
    Drawn: timeOf(lab.time),
    Sample: lab.sample,
    Analyte: withUnit(lab.analyte, lab.unit),
    Lab: lab.bound || number(lab.value),
    "Model then": lab.result ? html`<a href=${link("result", { id: lab.result })}>${predicted}</a>` : NONE,
    Shadow: number(shadow),
    Note: lab.doubt && sentence(lab.doubt),
  };
  return { key: lab.id, cells };
}

/** Return a plot of the models against the lab for each analyte that has a pair. @param {LabValue[]} values */
function plotsOf(values) {
  const paired = values
    .filter(({ lab, shadow }) => !lab.bound && lab.value != null && (lab.predicted ?? shadow) != null)
    .sort((a, b) => Number(a.lab.value) - Number(b.lab.value));
  return [...Map.groupBy(paired, ({ lab }) => withUnit(lab.analyte, lab.unit))].map(parityPlot);
}

/** @param {[analyte: string, values: LabValue[]]} group in the order of the lab's values @returns {PlotProps} */
function parityPlot([analyte, values]) {
  const column = along(values, ({ lab }) => Number(lab.value));
  const live = column(({ lab }) => lab.predicted);
  const [least, most] = [live.x[0] ?? 0, live.x.at(-1) ?? 0];
  const margin = Math.max(most - least, Math.abs(most) / 5, 1e-3) / 10;
  const ends = /** @type {[number, number]} */ ([least - margin, most + margin]);
  return {
    label: `Model against lab, ${analyte}`,
    height: 300,
    xLabel: "Lab",
    across: ends,
    series: [
      { label: "equal", colour: "faint", look: "dashed", x: ends, y: ends },
      { label: "model then", colour: "line", look: "squares", ...live },
      { label: "shadow", colour: "series-1", look: "dots", ...column(({ shadow }) => shadow) },
    ],
    marks: values.map(({ lab, shadow }) => ({
      x: Number(lab.value),
      y: lab.predicted ?? shadow,
      result: lab.result,
      words: () =>
        listed(
          lab.sample,
          `lab ${number(lab.value)}`,
          `model ${number(lab.predicted)}`,
          shadow != null && `shadow ${number(shadow)}`,
        ),
    })),
  };
}
