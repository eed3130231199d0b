// Forms in a dialog, which ask the user for what a command needs.

import { render } from "preact";
import { useRef, useState } from "preact/hooks";
import { capitalised, inLocalTime } from "../lib/format.js";
import { html } from "../lib/html.js";

/**
 * @typedef {object} Field Any other key is an attribute of its input.
 * @property {string} name
 * @property {string} label
 * @property {[label: string, value: string][]} [options] makes it a choice
 * @property {string[]} [suggestions]
 *
 * @typedef {(name: string) => string} Typed Returns what was typed into a field.
 *
 * @typedef {object} Question
 * @property {string} title
 * @property {string} action the label of the button that submits it
 * @property {import("preact").ComponentChildren} [note]
 * @property {(Field & Record<string, unknown>)[]} [fields]
 * @property {boolean} [isDoubtful] Cancel has the focus, so that a second press of Enter confirms nothing
 * @property {(typed: Typed, form: FormData) => Promise<unknown>} [submit] none leaves nothing to cancel
 */

/** Show a form until it is submitted with success, or cancelled. Return which. @param {Question} question @returns {Promise<boolean>} */
export function ask(question) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.ariaLabel = question.title;
  render(html`<${Form} ...${question} close=${dialog.close.bind(dialog)} />`, dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      render(null, dialog);
      dialog.remove();
      resolve(dialog.returnValue === "done");
    };
  });
}

/** Show the daemon's reply until it is dismissed. @param {string} title @param {string} reply */
export const tell = (title, reply) =>
  ask({
    title,
    action: "Close",
    note: inLocalTime(reply)
      .split("\n")
      .map((line) => html`<p>${line}</p>`),
  });

/** @param {Question & {close: (outcome?: string) => void}} props */
function Form({ title, action, note, fields = [], isDoubtful, submit, close }) {
  const [problem, setProblem] = useState("");
  const [isBusy, setBusy] = useState(false);
  const isSent = useRef(false); // a second tap can come before the button is drawn as disabled

  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  async function onSubmit(event) {
    event.preventDefault();
    if (isSent.current) return;
    isSent.current = true;
    setBusy(true);
    const typed = new FormData(event.currentTarget);
    try {
      await submit?.((name) => String(typed.get(name) ?? ""), typed);
      close("done");
    } catch (error) {
      setProblem(capitalised(inLocalTime(/** @type {Error} */ (error).message)));
      setBusy(false);
      isSent.current = false;
    }
  }

  return html`
    <form onSubmit=${onSubmit}>
      <h2>${title}</h2>
      ${note && html`<div class="note">${note}</div>`}
      ${fields.map((field) => html`<${Input} ...${field} />`)}
      <p class="problem" role="alert">${problem}</p>
      ${isBusy && html`<p class="faint">Working…</p>`}
      <div class="actions">
        <button class="primary" disabled=${isBusy}>${action}</button>
        ${submit && html`<button type="button" autofocus=${isDoubtful} onClick=${() => close()}>Cancel</button>`}
      </div>
    </form>`;
}

/** A labelled input, or a choice. @param {Field & Record<string, unknown>} props */
export function Input({ label, options, suggestions, defaultValue, ...attributes }) {
  const list = suggestions && `${attributes.name}-suggestions`;
  const choices = options?.map(
    ([text, value]) => html`<option value=${value} defaultSelected=${value === defaultValue}>${text}</option>`,
  );
  return html`
    <label>
      <span>${label}</span>
      ${choices ? html`<select ...${attributes}>${choices}</select>` : html`<input list=${list} defaultValue=${defaultValue} ...${attributes} />`}
      ${suggestions && html`<datalist id=${list}>${suggestions.map((value) => html`<option value=${value} />`)}</datalist>`}
    </label>`;
}
