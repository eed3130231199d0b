// The span of time that the trends show: how the address gives it, and the controls that change it.

import { go, hoursOf, timeIn } from "../lib/address.js";
import { HOUR, SECOND } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Choice, Dates } from "../parts/filters.js";

/**
 * @typedef {object} Span
 * @property {number} start
 * @property {number} end
 * @property {boolean} isOpen whether it ends now
 * @property {number | null} hours its length, while both of its ends follow the present
 */

const SHORTEST = 2 * SECOND;
const LENGTHS = new Map([
  [0.1, "6 minutes"],
  [1, "1 hour"],
  [8, "8 hours"],
  [24, "24 hours"],
  [168, "7 days"],
  [720, "30 days"],
  [8760, "1 year"],
]);
// How far each button moves the start and the end, in widths of the span.
const MOVES = [
  { label: "Earlier", sign: "‹", ofStart: -0.5, ofEnd: -0.5 },
  { label: "Later", sign: "›", ofStart: 0.5, ofEnd: 0.5 },
  { label: "Zoom in", sign: "+", ofStart: 0.25, ofEnd: -0.25 },
  { label: "Zoom out", sign: "−", ofStart: -0.5, ofEnd: 0.5 },
];

/**
 * Return the span of an address. After a stop, one that follows the present still reaches back to how the line ended.
 * @param {URLSearchParams} query @param {number} now @param {number} lastReading @returns {Span}
 */
export function spanOf(query, now, lastReading) {
  const [start, end, hours] = [timeIn(query, "start"), timeIn(query, "end"), hoursOf(query)];
  return {
    start: start ?? Math.max(1, Math.round((end ?? Math.min(lastReading, now)) - hours * HOUR)),
    end: end ?? Math.round(now),
    isOpen: !end,
    hours: start || end ? null : hours,
  };
}

/** Show the span between two times, in microseconds. @param {number} start @param {number} end */
export function showSpan(start, end) {
  const from = Math.max(1, Math.round(start));
  go({ start: from, end: Math.max(Math.round(end), from + SHORTEST) });
}

/** @param {{span: Span}} props */
export function SpanControls({ span: { start, end, isOpen, hours } }) {
  const options = [...LENGTHS].map(([length, words]) => [words, String(length)]);
  if (!hours) options.unshift(["Not following", ""]);
  else if (!LENGTHS.has(hours)) options.push([`${hours} hours`, String(hours)]);
  const moves = MOVES.map(({ label, sign, ofStart, ofEnd }) => {
    const move = () => showSpan(start + ofStart * (end - start), end + ofEnd * (end - start));
    return html`<button class="sign" aria-label=${label} title=${label} onClick=${move}>${sign}</button>`;
  });
  return html`
    <${Choice} name="hours" label="Follow the last" value=${hours} options=${options}
      also=${{ start: null, end: null }} />
    <div class="actions" role="group" aria-label="Move in time">
      ${moves}
      <${Dates} start=${start} end=${isOpen ? null : end} />
    </div>`;
}
