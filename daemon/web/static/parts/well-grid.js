// The picture of a plate. A darker well has a higher value, and a flagged one has a sign.

import { link } from "../lib/address.js";
import { listed } from "../lib/format.js";
import { html } from "../lib/html.js";

/** @typedef {{well: string, name: string, text: string, value: number | null, flag?: string | false, result?: number}} Cell */

const COLUMNS = [12, 24, 48]; // of the standard plates, whose rows are two thirds of that

/** @param {number} index */
const rowName = (index) => "A".repeat(Math.floor(index / 26)) + String.fromCharCode(65 + (index % 26));

/** @param {string} well such as `b3` or `B03` */
const keyOf = (well) => well.toUpperCase().replace(/(?<=[A-Z])\s*0+/, "");

/** @param {{label: string, cells: Cell[]}} props */
export function WellGrid({ label, cells }) {
  const byWell = new Map(cells.map((cell) => [keyOf(cell.well), cell]));
  const plates = COLUMNS.map((count) => ({
    columns: Array.from({ length: count }, (_, index) => index + 1),
    rows: Array.from({ length: (2 * count) / 3 }, (_, index) => rowName(index)),
  }));
  const plate = plates.find(
    ({ rows, columns }) =>
      rows.flatMap((row) => columns.filter((column) => byWell.has(row + column))).length === byWell.size,
  );
  if (!plate) return html`<p class="faint">These wells are on no standard plate.</p>`;
  const values = cells.map((cell) => cell.value).filter((value) => value != null);
  const [least, most] = [Math.min(...values), Math.max(...values)];

  /** @param {Cell | undefined} cell */
  function wellOf(cell) {
    if (!cell) return html`<td />`;
    const { well, name, text, value, flag, result } = cell;
    const shade = value == null ? 0 : 0.06 + (0.4 * (value - least)) / (most - least || 1);
    const words = listed(well, name, text, flag);
    const content = html`<small>${name}</small>${flag && "⚠ "}${text}`;
    return html`
      <td class="well ${flag ? "flagged" : ""}" style=${{ "--shade-share": `${100 * shade}%` }} title=${words}>
        ${result ? html`<a href=${link("result", { id: result })} aria-label=${words}>${content}</a>` : content}
      </td>`;
  }

  return html`
    <div class="wells" tabindex="0" role="region" aria-label="The plate">
      <table style=${{ "--columns": plate.columns.length }}>
        <caption>${label}</caption>
        <tr><td />${plate.columns.map((column) => html`<th scope="col">${column}</th>`)}</tr>
        ${plate.rows.map((row) => html`<tr><th scope="row">${row}</th>${plate.columns.map((column) => wellOf(byWell.get(row + column)))}</tr>`)}
      </table>
    </div>`;
}
