// A camera's field with its particles marked, its counts, and its specimen's totals.

import { capitalised, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Verdict } from "../parts/badges.js";
import { Table } from "../parts/layout.js";

/** @import { Counts, Field, Result } from "../lib/types.js" */

const COLOURS = ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#c9bd1c", "#d55e00"]; // Okabe and Ito's, for colour-blind eyes
const DASHES = ["", "14 8", "3 6", "30 8"];
const RADIUS = 15; // pixels of the image
const HEADINGS = ["Class", "Count", "95% interval", "Per mm²", "Labelled"];

/** A count estimates what is on the slide. "Labelled" is the number of marks. @param {{field: Field, result: Result}} props */
export function FieldCard({ field, result }) {
  const { width, height, thumbnail, marks, totals } = field;
  const names = Object.keys(field.counts);
  /** @param {string} name @param {number} x @param {number} y */
  const ring = (name, x, y) => {
    const index = names.indexOf(name);
    return html`<circle cx=${x} cy=${y} r=${RADIUS} stroke=${COLOURS[index % COLOURS.length]} stroke-dasharray=${DASHES[index % DASHES.length]} />`;
  };
  /** @param {Counts} counted */
  const rowsOf = ({ counts, intervals, per_mm2, labelled }) =>
    Object.entries(intervals).map(([name, interval]) => ({
      key: name,
      cells: [
        html`<span><svg class="ring" viewBox="-20 -20 40 40" aria-hidden="true">${ring(name, 0, 0)}</svg> ${name}</span>`,
        counts[name],
        interval.map(number).join(" to "),
        number(per_mm2[name]),
        labelled[name],
      ],
    }));
  const added = totals?.quality === "uncertain" ? "fields of uncorrected counts" : "good fields";
  return html`
    <section class="card beside field">
      <svg class="picture" viewBox="0 0 ${width} ${height}" role="img" aria-label="The phase image, with each particle marked">
        ${thumbnail && html`<image href="data:image/jpeg;base64,${thumbnail}" width=${width} height=${height} />`}
        ${marks.map(([x, y, name]) => ring(name, x, y))}
      </svg>
      <div class="side">
        <p><${Verdict} result=${result} /> <span class="faint">${width} × ${height} pixels</span></p>
        ${result.reasons.map((reason) => html`<p class="reasons">${capitalised(reason)}.</p>`)}
        ${field.quality !== "bad" && html`<${Table} label="This field" headings=${HEADINGS} rows=${rowsOf(field)} />`}
        ${totals && html`<h3>Specimen ${field.specimen} so far: ${totals.fields} ${added}, ${totals.left_out} left out</h3>`}
        ${totals && html`<${Table} label="Its specimen" headings=${HEADINGS} rows=${rowsOf(totals)} />`}
      </div>
    </section>`;
}
