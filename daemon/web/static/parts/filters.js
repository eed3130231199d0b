// Inputs whose values are keys of the address.

import { useLayoutEffect, useRef } from "preact/hooks";
import { changed, go } from "../lib/address.js";
import { timeToType, typedTime } from "../lib/format.js";
import { html } from "../lib/html.js";
import { ask, Input, optionsOf, timeField } from "./form.js";

/** @import { Query } from "../lib/types.js" */
/** @import { Field } from "./form.js" */

/** `also` has the keys that a change of it resets. @param {Field & {value: string | null, also?: Query}} props */
export function Choice({ value, also, ...field }) {
  /** @param {{currentTarget: HTMLSelectElement}} event */
  const onChange = (event) => go({ ...also, [field.name]: event.currentTarget.value });
  return html`<${Input} ...${field} value=${value ?? ""} onChange=${onChange} />`;
}

/** @param {{value: string, names: string[], also?: Query}} props */
export const MonitorChoice = ({ names, ...rest }) =>
  html`<${Choice} name="monitor" label="Monitor" options=${optionsOf(names)} ...${rest} />`;

/**
 * Sets the key `text` as one types, with no step in the browser's history.
 * @param {{label: string, value: string | null, also?: Query}} props
 */
export function Search({ label, value, also }) {
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  useLayoutEffect(() => {
    // The address lags behind the keys, so it must not overwrite what is being typed.
    if (input.current && input.current !== document.activeElement) input.current.value = value ?? "";
  }, [value]);
  const onInput = () => location.replace(changed({ ...also, text: input.current?.value }));
  return html`<label><span>${label}</span><input ref=${input} type="search" onInput=${onInput} /></label>`;
}

/** Asks for a span of time. @param {{start: number | null, end: number | null, also?: Query}} props */
export function Dates({ start, end, also }) {
  const choose = () =>
    ask({
      title: "Choose dates",
      action: "Show",
      fields: [
        { ...timeField("start", "From"), defaultValue: timeToType(start) },
        { ...timeField("end", "Until; empty is now"), defaultValue: timeToType(end) },
      ],
      async submit(typed) {
        const span = { start: typedTime(typed("start")), end: typedTime(typed("end")) };
        if (span.start && span.end && span.end <= span.start) throw new Error("the end must be after the start");
        go({ ...also, ...span });
      },
    });
  return html`<button onClick=${choose}>Dates</button>`;
}
