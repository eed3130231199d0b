// The small marks that say what state something is in. None of them relies on colour alone.

import { capitalised } from "../lib/format.js";
import { html } from "../lib/html.js";

/** @import { Priority, ProcessState, Result } from "../lib/types.js" */

const PRIORITY_SIGNS = { high: "■", medium: "▲", low: "◆" };
const QUALITY_SIGNS = { good: "✓", uncertain: "?", bad: "✕" };

/** @param {{priority: Priority, count?: number}} props */
export const PriorityBadge = ({ priority, count }) =>
  html`<span class="badge ${priority}"><span aria-hidden="true">${PRIORITY_SIGNS[priority]}</span> ${count} ${priority}</span>`;

/** Whether to trust the measurement. @param {{result: Result}} props */
export function Verdict({ result: { quality, model } }) {
  if (!model && quality === "bad") return html`<span class="verdict">Collected, with no model yet</span>`;
  return html`<span class="verdict ${quality}"><span aria-hidden="true">${QUALITY_SIGNS[quality]}</span> Measurement ${quality}</span>`;
}

/** Where the process is. @param {{state: ProcessState}} props */
export function Process({ state: { level, words } }) {
  if (level === "unknown") return null;
  const sign = { out: `${PRIORITY_SIGNS.high} `, warning: `${PRIORITY_SIGNS.medium} `, normal: "" }[level];
  return html`<span class="process ${level}"><span aria-hidden="true">${sign}</span>${capitalised(words)}</span>`;
}
