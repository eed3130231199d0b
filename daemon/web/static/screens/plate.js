// One plate: its wells and its samples.

import { link } from "../lib/address.js";
import { listed, reading, withUnit } from "../lib/format.js";
import { html } from "../lib/html.js";
import { States } from "../parts/badges.js";
import { Card, Table } from "../parts/layout.js";
import { flagOf, WellGrid } from "../parts/well-grid.js";
import { Assay } from "./assay.js";

/** @import { Sample, Well } from "../lib/types.js" */

/** @param {{sample: Sample}} props */
export function PlateCard({ sample: { result, wells, is_assay } }) {
  const grid = html`<${WellGrid} label=${withUnit(result.analyte, result.unit)} cells=${wells.map(cellOf)} />`;
  const assay = html`<${Assay} first=${wells[0]?.result.id ?? result.id} results=${wells} />`;
  return html`
    ${is_assay ? assay : html`<${Card}>${grid}<//>`}
    <${Card}><${Table} label="Results" rows=${wells.map(rowOf)} /><//>`;
}

/** @param {Well} well */
const cellOf = (well) => ({
  well: well.well,
  name: well.result.role === "sample" ? "" : well.result.role,
  text: reading(well.result),
  value: well.result.quality === "bad" ? null : well.result.value,
  flag: flagOf(well),
  result: well.result.id,
});

/** @param {Well} well */
function rowOf({ well, result, process }) {
  const isSample = result.role === "sample";
  const cells = {
    Well: well,
    Sample: html`<a href=${link("result", { id: result.id })}>${listed(result.sample, !isSample && result.role)}</a>`,
    Value: `${reading(result)} ${result.unit}`,
    State: html`<${States} result=${result} process=${isSample ? process : null} />`,
    Reasons: result.reasons.join("; "),
  };
  return { key: result.id, cells };
}
