// What most screens are made of: a table, an empty state, and a view that is on its way.

import { capitalised, inLocalTime } from "../lib/format.js";
import { html } from "../lib/html.js";

/** @import { ComponentChildren } from "preact" */

/** Says that there is nothing to show, and what to do next. @param {{title: string, children: ComponentChildren}} props */
export const Empty = ({ title, children }) => html`<div class="empty"><h3>${title}</h3><p>${children}</p></div>`;

/** Stands in for a view that has not come. @param {{error?: Error, retry?: () => void}} props */
export function Waiting({ error, retry }) {
  if (!error) return html`<p class="faint" aria-busy="true">Loading…</p>`;
  return html`
    <div class="actions">
      <p class="problem" role="alert">${capitalised(inLocalTime(error.message))}.</p>
      ${retry && html`<button onClick=${retry}>Try again</button>`}
    </div>`;
}

/**
 * A table that becomes a list of cards on a phone.
 * @param {{label: string, headings: string[], rows: {key: unknown, cells: ComponentChildren[], class?: string}[]}} props
 */
export const Table = ({ label, headings, rows }) => html`
  <table class="listing" aria-label=${label}>
    <thead><tr>${headings.map((heading) => html`<th scope="col">${heading}</th>`)}</tr></thead>
    <tbody>
      ${rows.map(
        (row) => html`
          <tr key=${row.key} class=${row.class}>
            ${row.cells.map((cell, column) => html`<td data-heading=${headings[column]}>${cell}</td>`)}
          </tr>`,
      )}
    </tbody>
  </table>`;
