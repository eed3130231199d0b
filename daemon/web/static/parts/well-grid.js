// The picture of a plate. A stronger shade is a higher value, and a flagged well has a sign.

import { link } from "../lib/address.js";
import { listed, number } from "../lib/format.js";
import { html } from "../lib/html.js";

/**
 * @typedef {object} Cell
 * @property {string} well
 * @property {string} name
 * @property {string} text
 * @property {number | null} value
 * @property {string | false} [flag] what is wrong with it
 * @property {number} [result] that it opens
 */

/** @param {number} index */
const rowName = (index) => "A".repeat(Math.floor(index / 26)) + String.fromCharCode(65 + (index % 26));

const PLATES = [12, 24, 48].map((count) => ({
  columns: Array.from({ length: count }, (_, index) => index + 1),
  rows: Array.from({ length: (2 * count) / 3 }, (_, index) => rowName(index)),
}));

/** @param {string} well such as `b3` or `B03` */
const keyOf = (well) => well.toUpperCase().replace(/(?<=[A-Z])\s*0+/, "");

/** Return what is wrong with a well's result, or false. @param {import("../lib/types.js").Well} well */
export const flagOf = ({ result, process }) =>
  process.level === "out" ? process.words : result.quality !== "good" && result.quality;

/** @param {{label: string, cells: Cell[]}} props */
export function WellGrid({ label, cells }) {
  const byWell = new Map(cells.map((cell) => [keyOf(cell.well), cell]));
  const plate = PLATES.find(({ rows, columns }) =>
    new Set(rows.flatMap((row) => columns.map((column) => row + column))).isSupersetOf(byWell),
  );
  if (!plate) return html`<p class="faint">These wells are on no standard plate.</p>`;
  const values = cells.map((cell) => cell.value).filter((value) => value != null);
  const [least, most] = [Math.min(...values), Math.max(...values)];

  /** @param {string} well */
  function wellOf(well) {
    const cell = byWell.get(well);
    if (!cell) return html`<td class="well unused" />`;
    const shade = cell.value == null ? 0 : 6 + (34 * (cell.value - least)) / (most - least || 1);
    return html`<${Well} ...${cell} shade=${shade} />`;
  }
  /** @param {string} row */
  const rowOf = (row) =>
    html`<tr><th scope="row">${row}</th>${plate.columns.map((column) => wellOf(row + column))}</tr>`;
  return html`
    <div class="wells" tabindex="0" role="region" aria-label="The plate">
      <table style=${{ "--columns": plate.columns.length }}>
        <caption>${label}${most > least && `, shaded from ${number(least)} to ${number(most)}`}</caption>
        <tr><td />${plate.columns.map((column) => html`<th scope="col">${column}</th>`)}</tr>
        ${plate.rows.map(rowOf)}
      </table>
    </div>`;
}

/** @param {Cell & {shade: number}} props the shade is in percent */
function Well({ well, name, text, flag, result, shade }) {
  const words = listed(well, name, text, flag);
  const content = html`<small>${flag && "▲ "}${name || well}</small>${text}`;
  return html`
    <td class="well ${flag ? "flagged" : ""}" style=${{ "--shade-share": `${shade}%` }} title=${words}>
      ${result ? html`<a href=${link("result", { id: result })} aria-label=${words}>${content}</a>` : content}
    </td>`;
}
