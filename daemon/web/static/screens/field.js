// A camera's field with its particles marked, its counts, and its specimen's totals.

import { counted, number, sentence } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Verdict } from "../parts/badges.js";
import { Card, Table } from "../parts/layout.js";

/** @import { Counts, Field, Result } from "../lib/types.js" */

const COLOURS = ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#c9bd1c", "#d55e00"]; // Okabe and Ito's, for all eyes
const DASHES = ["", "14 8", "3 6", "30 8"];
const RADIUS = 15; // pixels of the image

/** @param {{field: Field, result: Result}} props */
export function FieldCard({ field, result }) {
  const { width, height, thumbnail, marks, totals, specimen } = field;
  const classes = Object.keys(field.counts);
  const added = totals?.quality === "uncertain" ? "uncorrected field" : "good field";
  return html`
    <${Card} kind="beside field">
      <svg class="picture" viewBox="0 0 ${width} ${height}" role="img" aria-label="The field, with particles marked">
        ${thumbnail && html`<image href="data:image/jpeg;base64,${thumbnail}" width=${width} height=${height} />`}
        ${marks.map(([x, y, name]) => ring(classes.indexOf(name), x, y))}
      </svg>
      <div class="side">
        <p><${Verdict} result=${result} /> <span class="faint">· ${width} × ${height} pixels</span></p>
        ${result.reasons.map((reason) => html`<p class="reasons">${sentence(reason)}</p>`)}
        ${field.quality !== "bad" && html`<${Table} label="This field" rows=${rowsOf(field, classes)} />`}
        ${
          totals &&
          html`
            <h3>Specimen ${specimen} so far: ${counted(totals.fields, added)}, ${totals.left_out} left out</h3>
            <${Table} label="Its specimen" rows=${rowsOf(totals, classes)} />`
        }
        <p class="faint">A count allows for the particles that the model mistakes, so it can differ from the marks.</p>
      </div>
    <//>`;
}

/** @param {number} kind the index of its class @param {number} x @param {number} y */
const ring = (kind, x, y) => html`
  <circle cx=${x} cy=${y} r=${RADIUS} stroke=${COLOURS[kind % COLOURS.length]}
    stroke-dasharray=${DASHES[kind % DASHES.length]} />`;

/** @param {Counts} counts @param {string[]} classes */
const rowsOf = ({ counts, intervals, per_mm2, labelled }, classes) =>
  Object.entries(intervals).map(([name, interval]) => {
    const key = html`
      <svg class="ring" viewBox="-20 -20 40 40" aria-hidden="true">${ring(classes.indexOf(name), 0, 0)}</svg>`;
    return {
      cells: {
        Class: html`<span>${key} ${name}</span>`,
        Count: counts[name],
        "95% interval": interval.map(number).join(" to "),
        "Per mm²": number(per_mm2[name]),
        Marked: labelled[name],
      },
    };
  });
