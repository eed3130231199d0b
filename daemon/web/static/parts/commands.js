// Give the daemon a command: after a login if it needs one, and after a question if it looks like a slip.

import { Refusal, send } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { ask, tell } from "./form.js";

const [UNAUTHORISED, QUESTIONED] = [401, 428];
const MAX_UPLOAD_BYTES = 48e6;

export const NAME = { maxLength: 100 };
export const WORDS = { maxLength: 1000 };
export const REASON = { name: "reason", label: "Reason", required: true, ...WORDS };

/** @param {unknown} error @param {number} status @returns {error is Refusal} */
const isRefusal = (error, status) => error instanceof Refusal && error.status === status;

/** @param {unknown} error */
export const needsLogin = (error) => isRefusal(error, UNAUTHORISED);

export const logIn = () =>
  ask({
    title: "Log in",
    action: "Log in",
    fields: [
      { name: "name", label: "Name", required: true, autocomplete: "username" },
      { name: "password", label: "Password", type: "password", required: true, autocomplete: "current-password" },
    ],
    submit: (typed) => send("session", { name: typed("name"), password: typed("password") }),
  });

export const logOut = () => send("session", {}, "DELETE");

/** Send a request that needs a login, and return its response. @param {string} path @param {object} body */
export async function sendLoggedIn(path, body) {
  try {
    return await send(path, body);
  } catch (error) {
    if (!needsLogin(error) || !(await logIn())) throw error;
    return await send(path, body);
  }
}

/** @param {object} command */
export const give = (command) => sendLoggedIn("change", command);

/** Give a command that the daemon may question. If the answer is no, the form stays open. @param {object} command */
export async function giveOrAsk(command) {
  try {
    await give({ ...command, asks: true });
  } catch (error) {
    if (!isRefusal(error, QUESTIONED)) throw error;
    const question = { title: "Is that right?", action: "Go ahead as typed", note: sentence(error.message) };
    if (!(await ask({ ...question, isDoubtful: true, submit: () => give(command) }))) throw error;
  }
}

/** Give a command, and show the daemon's reply. @param {object} command @param {string} title of the reply */
export async function giveAndTell(command, title) {
  const reply = await (await give(command)).text();
  tell(title, reply); // not awaited, so that the form behind it closes
}

/** Return the name and content of the file that was chosen in a form. @param {FormData} form @param {string} name */
export async function uploaded(form, name) {
  const file = /** @type {File} */ (form.get(name));
  if (file.size > MAX_UPLOAD_BYTES) throw new Error(`${file.name} is larger than ${MAX_UPLOAD_BYTES / 1e6} MB`);
  const reader = new FileReader();
  await new Promise((onload, onerror) => Object.assign(reader, { onload, onerror }).readAsDataURL(file));
  return { file: file.name, content: String(reader.result).split("base64,")[1] ?? "" };
}
