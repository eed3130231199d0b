// Forms in a dialog, which ask the user for what a command needs.

import { render } from "preact";
import { useRef, useState } from "preact/hooks";
import { inLocalTime, sentence } from "../lib/format.js";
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

/** @param {string} name @param {string} label */
export const timeField = (name, label) => ({ name, label, type: "datetime-local", step: 1 });

/** Return options that are their own labels. @param {string[]} values @returns {[string, string][]} */
export const optionsOf = (values) => values.map((value) => [value, value]);

/**
 * Show a form until it is submitted with success, or cancelled. Return which.
 * @param {Question} question @returns {Promise<boolean>}
 */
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
  const isSent = useRef(false); // the button stays enabled meanwhile, or it would lose the keyboard's focus

  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  async function onSubmit(event) {
    event.preventDefault();
    if (isSent.current) return;
    isSent.current = true;
    setBusy(true);
    setProblem("");
    const typed = new FormData(event.currentTarget);
    try {
      await submit?.((name) => String(typed.get(name) ?? ""), typed);
      close("done");
    } catch (error) {
      setProblem(sentence(/** @type {Error} */ (error).message));
      setBusy(false);
      isSent.current = false;
    }
  }

  const cancel = html`<button type="button" autofocus=${isDoubtful} onClick=${() => close()}>Cancel</button>`;
  return html`
    <form onSubmit=${onSubmit}>
      <h2>${title}</h2>
      ${note && html`<div class="note">${note}</div>`}
      ${fields.map((field) => html`<${Input} ...${field} />`)}
      <p class="problem" role="alert">${problem}</p>
      ${isBusy && html`<p class="faint">Working…</p>`}
      <div class="actions">
        <button class="primary" aria-disabled=${isBusy}>${action}</button>
        ${submit && cancel}
      </div>
    </form>`;
}

/** A labelled input, or a choice. @param {Field & Record<string, unknown>} props */
export function Input({ label, options, suggestions, defaultValue, ...attributes }) {
  const list = suggestions && `${attributes.name}-suggestions`;
  const choices = options?.map(
    ([text, value]) => html`<option value=${value} defaultSelected=${value === defaultValue}>${text}</option>`,
  );
  const input = choices
    ? html`<select ...${attributes}>${choices}</select>`
    : html`<input list=${list} defaultValue=${defaultValue} ...${attributes} />`;
  const suggested = suggestions?.map((value) => html`<option value=${value} />`);
  return html`
    <label>
      <span>${label}</span>
      ${input}
      ${suggested && html`<datalist id=${list}>${suggested}</datalist>`}
    </label>`;
}
