// The small marks that say what state something is in. None of them relies on colour alone.

import { capitalised } from "../lib/format.js";
import { html } from "../lib/html.js";

/** @import { Priority, ProcessState, Result } from "../lib/types.js" */

const PRIORITY_SIGNS = { high: "■", medium: "▲", low: "◆" };
const QUALITY_SIGNS = { good: "✓", uncertain: "?", bad: "✕" };

/** @param {string} shape */
const sign = (shape) => html`<span aria-hidden="true">${shape} </span>`;

/** @param {{priority: Priority, count?: number}} props */
export const PriorityBadge = ({ priority, count }) =>
  html`<span class="badge ${priority}">${sign(PRIORITY_SIGNS[priority])}${count && `${count} `}${priority}</span>`;

/** Whether to trust the measurement. @param {{result: Result}} props */
export function Verdict({ result: { quality, model, sound } }) {
  if (!model && sound) return html`<span class="verdict">Collected, with no model yet</span>`;
  return html`<span class="verdict ${quality}">${sign(QUALITY_SIGNS[quality])}Measurement ${quality}</span>`;
}

/** Where the process is. @param {{state: ProcessState}} props */
function Process({ state: { level, words } }) {
  if (level === "unknown") return null;
  const shape = { out: PRIORITY_SIGNS.high, warning: PRIORITY_SIGNS.medium, normal: null }[level];
  return html`<span class="process ${level}">${shape && sign(shape)}${capitalised(words)}</span>`;
}

/** Both, side by side. @param {{result: Result, process: ProcessState | null}} props */
export const States = ({ result, process }) =>
  html`<span class="states">${process && html`<${Process} state=${process} />`}<${Verdict} result=${result} /></span>`;
