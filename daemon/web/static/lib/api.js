// Requests to the daemon.

import { useEffect, useState } from "preact/hooks";
import { queryString } from "./address.js";

/** @import { Query } from "./types.js" */

const TIMEOUT_MS = 10_000;
const RETRY_MS = 2000;
const changes = new EventTarget();

/** The daemon has answered, and said no. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(status >= 500 && !message.includes("audit") ? "the daemon failed on this; its log has the cause" : message);
    this.status = status;
  }
}

/** @param {string} path @param {RequestInit} options @param {string} unanswered */
async function request(path, options, unanswered) {
  const response = await fetch(`api/${path}`, options).catch(() => Promise.reject(new Error(unanswered)));
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

/**
 * Send something, and have every view asked for again. There is no time limit, since the daemon either carries a
 * command out or withdraws it, and says which.
 * @param {string} path @param {object} body
 */
export async function send(path, body, method = "POST") {
  const options = { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await request(path, options, "no reply came, so look in the history whether it was done");
  changes.dispatchEvent(new Event("change"));
  return response;
}

/**
 * Return a view, and ask for it again so many milliseconds after each answer, and after each change.
 * While `asked` changes, the last answer stays, so that nothing flickers. `now` adds keys to each request.
 * @template View
 * @param {string} path @param {Query} asked @param {number} every @param {() => Query} now
 * @returns {{view?: View, error?: Error, isCurrent: boolean}}
 */
export function useView(path, asked = {}, every = Infinity, now = () => ({})) {
  const key = `${path}?${queryString(asked)}`;
  const [state, setState] = useState(/** @type {{view?: View, error?: Error, key?: string}} */ ({}));
  useEffect(() => {
    let timer = 0;
    let abandon = new AbortController();
    const stop = () => {
      clearTimeout(timer);
      abandon.abort();
    };
    const ask = async () => {
      stop();
      abandon = new AbortController();
      const { signal } = abandon;
      const limit = setTimeout(() => signal.aborted || fail(new Error("the daemon does not answer")), TIMEOUT_MS);
      /** @param {Error} error */
      const fail = (error) => {
        stop();
        setState((before) => ({ ...(before.key === key ? before : {}), error, key }));
        timer = setTimeout(ask, Math.min(every, RETRY_MS));
      };
      try {
        const response = await request(`${key}&${queryString(now())}`, { signal }, "the daemon does not answer");
        const view = await response.json();
        if (signal.aborted) return;
        setState({ view, key });
        if (every < Infinity) timer = setTimeout(ask, every);
      } catch (error) {
        if (!signal.aborted) fail(/** @type {Error} */ (error));
      } finally {
        clearTimeout(limit);
      }
    };
    ask();
    changes.addEventListener("change", ask);
    return () => {
      changes.removeEventListener("change", ask);
      stop();
    };
  }, [key, every]);
  return { ...state, isCurrent: state.key === key };
}
