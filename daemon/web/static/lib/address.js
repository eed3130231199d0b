// Every view has an address: `#/trend?monitor=line&hours=24`.

import { useEffect, useState } from "preact/hooks";

/** @import { Query } from "./types.js" */

/** Return a query string with no empty values. A list gives its key once for each item. @param {Query} query */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([key, value]) => [value].flat().map((item) => [key, `${item ?? ""}`]));
  return String(new URLSearchParams(pairs.filter(([, value]) => value !== "")));
}

/** Return the link to a screen. @param {string} screen @param {Query} query */
export const link = (screen, query = {}) => `#/${screen}?${queryString(query)}`.replace(/\?$/, "");

function present() {
  const [screen = "", query = ""] = location.hash.replace(/^#\/?/, "").split("?");
  return { screen, query: new URLSearchParams(query) };
}

/** Return the link to the present view, with some keys changed. @param {Query} changes */
export function changed(changes) {
  const { screen, query } = present();
  const kept = Object.fromEntries([...query.keys()].map((key) => [key, query.getAll(key)]));
  return link(screen, { ...kept, ...changes });
}

/** Change some keys of the present address. The browser's back button undoes that. @param {Query} changes */
export function go(changes) {
  location.hash = changed(changes);
}

/** Return the present screen and its query, and draw again when they change. */
export function useAddress() {
  const [address, setAddress] = useState(present);
  useEffect(() => {
    const follow = () => setAddress(present());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return address;
}

/**
 * Return the hours that a view looks back over. A wall screen may have them before the `#`.
 * @param {URLSearchParams} query
 */
export function hoursOf(query) {
  const hours = Number(query.get("hours") ?? new URLSearchParams(location.search).get("hours"));
  return hours > 0 ? hours : 8;
}

/** Return a time of the address in microseconds, or null. @param {URLSearchParams} query @param {string} key */
export const timeIn = (query, key) => (Number(query.get(key)) > 0 ? Math.round(Number(query.get(key))) : null);
