// Every batch, with its report and its review.

import { useState } from "preact/hooks";
import { go, link, queryString } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { capitalised, clock, NONE } from "../lib/format.js";
import { html } from "../lib/html.js";
import { mayTry, usePresent } from "../lib/live.js";
import { Filter } from "../parts/filters.js";
import { Empty, Table, Waiting } from "../parts/layout.js";
import { correctBatch, endBatch, renameBatch, reviewBatch } from "./batch-forms.js";

/** @import { BatchRow } from "../lib/types.js" */

const REFRESH_MS = 10_000;
const PAGE_ROWS = 50;
const HEADINGS = ["Batch", "Monitor", "Start", "End", "Reviewed by", "Actions"];

/** @param {{query: URLSearchParams}} props */
export function Batches({ query }) {
  /** @type {{view?: BatchRow[], error?: Error}} */
  const { view, error } = useView("batches", {}, REFRESH_MS);
  const [picked, setPicked] = useState(/** @type {string[]} */ ([]));
  if (!view) return html`<h2>Batches</h2><${Waiting} error=${error} />`;
  if (!view.length) {
    return html`<h2>Batches</h2><${Empty} title="No batch has been named">Press Set batch when one starts. Each then gets a report here.<//>`;
  }

  const text = (query.get("text") ?? "").toLowerCase();
  const count = Number(query.get("rows")) || PAGE_ROWS;
  // One batch may run on several monitors, and has one report for them all.
  const batches = [...Map.groupBy(view, (row) => row.batch).values()];
  const found = batches.filter((rows) =>
    rows.some((row) => `${row.batch} ${row.monitor} ${clock(row.start)}`.toLowerCase().includes(text)),
  );
  /** @param {string} batch */
  const pick = (batch) =>
    setPicked(picked.includes(batch) ? picked.filter((other) => other !== batch) : [...picked, batch]);
  const rows = found.slice(0, count).map((rows) => rowOf(rows, picked, pick));
  const monitor = view.find((row) => picked.includes(row.batch))?.monitor;
  return html`
    <h2>Batches</h2>
    <div class="toolbar">
      <${Filter} name="text" label="Find by name, monitor or date" value=${query.get("text")} />
      ${monitor ? html`<a class="button primary" href=${link("overlay", { monitor, batch: picked })}>Overlay ${picked.length}</a>` : html`<p class="faint">Tick batches to overlay them.</p>`}
    </div>
    ${rows.length ? html`<section class="card"><${Table} label="Batches" headings=${HEADINGS} rows=${rows} /></section>` : html`<${Empty} title="No batch fits">Clear the search to see them all.<//>`}
    ${found.length > count && html`<button onClick=${() => go({ rows: count + PAGE_ROWS })}>Show more of the ${found.length}</button>`}`;
}

/** @param {BatchRow[]} rows one batch's @param {string[]} picked @param {(batch: string) => void} pick */
function rowOf(rows, picked, pick) {
  const { batch } = /** @type {BatchRow} */ (rows[0]);
  const open = rows.find((row) => row.state !== "ended");
  const cells = [
    html`<label class="pick"><input type="checkbox" checked=${picked.includes(batch)} onChange=${() => pick(batch)} /> <b>${batch}</b></label>`,
    rows.map((row) => row.monitor).join(", "),
    html`<time>${clock(Math.min(...rows.map((row) => row.start)))}</time>`,
    open ? capitalised(open.state) : html`<time>${clock(Math.max(...rows.map((row) => row.until ?? 0)))}</time>`,
    [...new Set(rows.flatMap((row) => row.reviewers))].join(", ") || NONE,
    html`<${Actions} batch=${batch} isOpen=${Boolean(open)} />`,
  ];
  return { key: batch, cells };
}

/** @param {{batch: string, isOpen: boolean}} props */
function Actions({ batch, isOpen }) {
  const present = usePresent();
  const which = { batch, monitors: [] };
  const forms = { ...(isOpen && { End: endBatch }), Rename: renameBatch, Correct: correctBatch, Review: reviewBatch };
  const buttons = Object.entries(forms).map(
    ([label, form]) => html`<button onClick=${() => form(which, present)}>${label}</button>`,
  );
  return html`<div class="actions"><a href="report.html?${queryString({ batch })}">Report</a> ${mayTry(present, "operator") && buttons}</div>`;
}
