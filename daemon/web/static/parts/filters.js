// Inputs whose values are keys of the address.

import { go } from "../lib/address.js";
import { clock, typedTime } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Input } from "./form.js";

/** @import { Query } from "../lib/types.js" */

/**
 * A choice or a search. `also` has the keys that a change of it resets.
 * @param {import("./form.js").Field & {value: string | null, also?: Query}} props
 */
export function Filter({ value, also, ...field }) {
  /** @param {{currentTarget: HTMLInputElement}} event */
  const onChange = (event) => go({ ...also, [field.name]: event.currentTarget.value });
  const shown = field.options ? { value: value ?? "" } : { type: "search", defaultValue: value ?? "" };
  return html`<${Input} key=${field.options ? "" : value} ...${field} ...${shown} onChange=${onChange} />`;
}

/**
 * A form for two times, in microseconds. It leaves alone what is being typed while the page goes on polling.
 * @param {{start: number | null, end: number | null, also?: Query}} props
 */
export function Dates({ start, end, also }) {
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  function onSubmit(event) {
    event.preventDefault();
    const typed = new FormData(event.currentTarget);
    go({ ...also, start: typedTime(String(typed.get("start"))), end: typedTime(String(typed.get("end"))) });
  }
  /** @param {number | null} time */
  const shown = (time) => (time ? clock(time).replace(" ", "T").slice(0, 16) : "");
  return html`
    <form class="dates" key=${`${start} ${end}`} onSubmit=${onSubmit}>
      <${Input} name="start" label="From" type="datetime-local" defaultValue=${shown(start)} />
      <${Input} name="end" label="Until" type="datetime-local" defaultValue=${shown(end)} />
      <button>Show</button>
    </form>`;
}

/** Return the options of a choice whose values are their own labels. @param {string[]} values @returns {[string, string][]} */
export const optionsOf = (values) => values.map((value) => [value, value]);

/** Return a time of the address in microseconds, or null. @param {URLSearchParams} query @param {string} key */
export const timeIn = (query, key) => (Number(query.get(key)) > 0 ? Math.round(Number(query.get(key))) : null);
