// Requests to the daemon.

import { useEffect, useRef, useState } from "preact/hooks";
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
async function request(path, options, unanswered = "the daemon does not answer") {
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
  const latestNow = useRef(now);
  latestNow.current = now;
  useEffect(() => {
    let timer = 0;
    let abandon = new AbortController();
    function stop() {
      clearTimeout(timer);
      abandon.abort();
    }
    /** @param {number} delay */
    function askAfter(delay) {
      stop();
      if (delay < Infinity) timer = setTimeout(ask, delay);
    }
    /** A refusal would only be repeated, but a daemon that is away may soon be back. @param {Error} error */
    function fail(error) {
      setState((before) => ({ ...(before.key === key ? before : {}), error, key }));
      askAfter(error instanceof Refusal ? every : Math.min(every, RETRY_MS));
    }
    async function ask() {
      stop();
      abandon = new AbortController();
      const { signal } = abandon;
      timer = setTimeout(fail, TIMEOUT_MS, new Error("the daemon does not answer"));
      try {
        const view = await (await request(`${key}&${queryString(latestNow.current())}`, { signal })).json();
        if (signal.aborted) return;
        setState({ view, key });
        askAfter(every);
      } catch (error) {
        if (!signal.aborted) fail(/** @type {Error} */ (error));
      }
    }
    ask();
    changes.addEventListener("change", ask);
    return () => {
      changes.removeEventListener("change", ask);
      stop();
    };
  }, [key, every]);
  return { ...state, isCurrent: state.key === key };
}

/**
 * Return what only a model can say. That costs the daemon a process, so it is asked for once, however long it takes,
 * and again only when `retry` is called.
 * @template View
 * @param {Query} asked
 * @returns {{view?: View, error?: Error, retry: () => void}}
 */
export function useErrand(asked) {
  const [tries, setTries] = useState(0);
  const key = `errand?${queryString({ ...asked, tries })}`;
  const [state, setState] = useState(/** @type {{view?: View, error?: Error, key?: string}} */ ({}));
  useEffect(() => {
    const abandon = new AbortController();
    request(key, { signal: abandon.signal })
      .then(async (response) => setState({ view: await response.json(), key }))
      .catch((error) => abandon.signal.aborted || setState({ error, key }));
    return () => abandon.abort();
  }, [key]);
  return { ...(state.key === key ? state : {}), retry: () => setTries(tries + 1) };
}
