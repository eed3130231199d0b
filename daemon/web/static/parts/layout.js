// What most screens are made of.

import { clock, sentence } from "../lib/format.js";
import { html } from "../lib/html.js";
import { mayTry, usePresent } from "../lib/live.js";

/** @import { ComponentChildren } from "preact" */
/** @import { Role } from "../lib/types.js" */

/** @param {{title?: string, kind?: string, children: ComponentChildren}} props */
export const Card = ({ title, kind = "", children }) =>
  html`<section class="card ${kind}">${title && html`<h2>${title}</h2>`}${children}</section>`;

/** A screen's title, with its filters and buttons. @param {{title: string, children: ComponentChildren}} props */
export const Toolbar = ({ title, children }) => html`<div class="toolbar"><h2>${title}</h2>${children}</div>`;

/** Says what to do where there is nothing to show. @param {{title: string, children: ComponentChildren}} props */
export const Empty = ({ title, children }) => html`<div class="empty"><h3>${title}</h3><p>${children}</p></div>`;

/** @param {number | string} time */
export const timeOf = (time) => html`<time>${clock(time)}</time>`;

/** A button for a change, which a user of a lower role is not shown. @param {{needs: Role}} props */
export const Action = ({ needs, ...attributes }) => mayTry(usePresent(), needs) && html`<button ...${attributes} />`;

/** Stands in for a view that has not come. @param {{error?: Error, retry?: () => void}} props */
export function Waiting({ error, retry }) {
  if (!error) return html`<p class="faint" aria-busy="true">Loading…</p>`;
  return html`
    <div class="actions">
      <p class="problem" role="alert">${sentence(error.message)}</p>
      ${retry && html`<button onClick=${retry}>Try again</button>`}
    </div>`;
}

/** Terms with their facts. A term with none is left out. @param {{facts: Record<string, ComponentChildren>}} props */
export const Facts = ({ facts }) =>
  html`<dl>${Object.entries(facts).map(([term, fact]) => fact && html`<dt>${term}</dt><dd>${fact}</dd>`)}</dl>`;

/**
 * A table that becomes a list of cards on a phone. Each row's cells are keyed by their headings.
 * @param {{label: string, rows: {key?: unknown, class?: string, cells: Record<string, ComponentChildren>}[]}} props
 */
export function Table({ label, rows }) {
  const headings = Object.keys(rows[0]?.cells ?? {});
  const body = rows.map(
    (row, index) => html`
      <tr key=${row.key ?? index} class=${row.class}>
        ${headings.map((heading) => html`<td data-heading=${heading}>${row.cells[heading]}</td>`)}
      </tr>`,
  );
  return html`
    <table class="listing" aria-label=${label}>
      <thead><tr>${headings.map((heading) => html`<th scope="col">${heading}</th>`)}</tr></thead>
      <tbody>${body}</tbody>
    </table>`;
}
