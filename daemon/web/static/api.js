// Talking to the daemon, and asking the user for what it needs.

import { element } from "./dom.js";

const TIMEOUT_MS = 10000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(path, options = {}) {
  const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

export const get = async (path, query = {}) => (await request(`${path}?${new URLSearchParams(query)}`)).json();

// With no time limit: the daemon either carries a command out or withdraws it, and says which.
export const send = (path, body, method = "POST") =>
  request(path, { method, signal: null, body: JSON.stringify(body), headers: { "Content-Type": "application/json" } });

// Each field is a label and the properties of its input. The form stays open until `submit` succeeds.
export function ask(title, fields, submit, { warning = "", accept = "OK" } = {}) {
  const inputs = fields.map(([, { options, ...properties }]) =>
    Object.assign(options ? element("select", "", ...options.map((one) => new Option(...one))) : element("input", ""), properties));
  const [problem, cancel] = [element("p", "problem", warning), Object.assign(element("button", "", "Cancel"), { type: "button" })];
  const labels = fields.map(([label], index) => element("label", "", label, inputs[index]));
  const form = element("form", "", element("h2", "", title), ...labels, problem, element("button", "", accept), cancel);
  const dialog = document.body.appendChild(element("dialog", "ask", form));
  cancel.onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      await submit(Object.fromEntries(inputs.map((input) => [input.name, input.value])));
      dialog.close("done");
    } catch (error) {
      problem.textContent = error.message;
    }
  };
  dialog.showModal();
  if (warning) cancel.focus(); // so that a second press of Enter confirms nothing
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.remove() ?? dialog.returnValue === "done")));
}

export const logIn = () =>
  ask(
    "Log in",
    [["Name", { name: "name", required: true }], ["Password", { name: "password", type: "password", required: true }]],
    (login) => send("session", login),
  );

async function sendCommand(command) {
  try {
    await send("change", command);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Error("No reply came, so the change may or may not have been made; `titerwatch audit` shows which.");
  }
}

export async function change(command) {
  try {
    await sendCommand(command);
  } catch (error) {
    if (error.status !== 401 || !(await logIn())) throw error;
    await sendCommand(command);
  }
}
