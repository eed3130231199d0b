// Every batch, with its report and its review.

import { go, link, queryString } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { capitalised, clock, NONE } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { Search } from "../parts/filters.js";
import { Action, Card, Empty, Table, Toolbar, timeOf, Waiting } from "../parts/layout.js";
import { correctBatch, endBatch, renameBatch, reviewBatch } from "./batch-forms.js";
import { learnFromBatches } from "./limit-forms.js";

/** @import { BatchRow } from "../lib/types.js" */

const REFRESH_MS = 10_000;
const PAGE_ROWS = 50;

/** @param {{query: URLSearchParams}} props */
export function Batches({ query }) {
  /** @type {{view?: BatchRow[], error?: Error}} */
  const { view, error } = useView("batches", {}, REFRESH_MS);
  const ticked = view?.filter((row) => query.getAll("batch").includes(row.batch)) ?? [];
  return html`
    <${Toolbar} title="Batches">
      <${Search} label="Find by name, monitor or date" value=${query.get("text")} />
      ${ticked.length ? html`<${WithTicked} rows=${ticked} />` : html`<p class="hint">Tick some to overlay them.</p>`}
    <//>
    ${view ? html`<${List} rows=${view} query=${query} />` : html`<${Waiting} error=${error} />`}`;
}

/** @param {{rows: BatchRow[]}} props */
function WithTicked({ rows }) {
  const batches = [...new Set(rows.map((row) => row.batch))];
  const monitors = [...new Set(rows.map((row) => row.monitor))];
  const overlay = link("overlay", { monitor: monitors[0], batch: batches });
  return html`
    <div class="actions">
      <a class="button primary" href=${overlay}>Overlay ${batches.length}</a>
      <${Action} needs="engineer" onClick=${() => learnFromBatches(batches, monitors)}>Learn limits<//>
    </div>`;
}

/** @param {{rows: BatchRow[], query: URLSearchParams}} props */
function List({ rows, query }) {
  if (!rows.length) {
    return html`<${Empty} title="No batch has been named">Press Set batch when one starts. Each gets a report.<//>`;
  }
  const text = (query.get("text") ?? "").toLowerCase();
  /** @param {BatchRow} row */
  const fits = (row) => `${row.batch} ${row.monitor} ${clock(row.start)}`.toLowerCase().includes(text);
  // One batch may run on several monitors, and has one report for them all.
  const found = [...Map.groupBy(rows, (row) => row.batch)].filter(([, own]) => own.some(fits));
  if (!found.length) return html`<${Empty} title="No batch fits">Clear the search to see them all.<//>`;

  const count = Number(query.get("rows")) || PAGE_ROWS;
  const shown = found.slice(0, count).map(([batch, own]) => rowOf(batch, own, query.getAll("batch")));
  const more = html`<button onClick=${() => go({ rows: count + PAGE_ROWS })}>Show more of the ${found.length}</button>`;
  return html`<${Card}><${Table} label="Batches" rows=${shown} /><//>${found.length > count && more}`;
}

/** @param {string} batch @param {BatchRow[]} rows its own @param {string[]} ticked */
function rowOf(batch, rows, ticked) {
  const open = rows.find((row) => row.state !== "ended");
  const toggle = () => go({ batch: [...new Set(ticked).symmetricDifference(new Set([batch]))] });
  const cells = {
    Batch: html`
      <label class="pick">
        <input type="checkbox" checked=${ticked.includes(batch)} onChange=${toggle} /><b>${batch}</b>
      </label>`,
    Monitor: rows.map((row) => row.monitor).join(", "),
    Start: timeOf(Math.min(...rows.map((row) => row.start))),
    End: open ? capitalised(open.state) : timeOf(Math.max(...rows.map((row) => row.until ?? 0))),
    Reviewer: [...new Set(rows.flatMap((row) => row.reviewers))].join(", ") || NONE,
    Actions: html`<${Actions} batch=${batch} isOpen=${Boolean(open)} />`,
  };
  return { key: batch, cells };
}

/** @param {{batch: string, isOpen: boolean}} props */
function Actions({ batch, isOpen }) {
  const present = usePresent();
  const forms = { Review: reviewBatch, Rename: renameBatch, Correct: correctBatch, ...(isOpen && { End: endBatch }) };
  const buttons = Object.entries(forms).map(
    ([label, form]) =>
      html`<${Action} needs="operator" onClick=${() => form({ batch, monitors: [] }, present)}>${label}<//>`,
  );
  return html`<div class="actions quiet"><a href="report.html?${queryString({ batch })}">Report</a>${buttons}</div>`;
}
