// Numbers and times as people read them. Every time on the page is in the browser's zone.

export const SECOND = 1e6;
export const HOUR = 3600 * SECOND;
export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const NONE = "–";

const SIGNIFICANT = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const TIME_IN_MESSAGE = /(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d) UTC/g;

/** @param {number | null | undefined} value */
export function number(value) {
  if (value == null) return NONE;
  const size = Math.abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-3)) return value.toExponential(3);
  return SIGNIFICANT.format(value).replaceAll(",", "\u202f"); // in half of the world, a comma is a decimal point
}

/** Return a time in microseconds, from that or from RFC 3339. @param {number | string} time */
export const microseconds = (time) => (typeof time === "string" ? Date.parse(time) * 1000 : time);

/** Return a time as `2027-01-05 09:30:00`. @param {number | string} time */
export function clock(time) {
  const date = new Date(microseconds(time) / 1000);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60e3).toISOString().slice(0, 19).replace("T", " ");
}

/** Return the value of a `datetime-local` input in microseconds, or null if it is empty. @param {string} typed */
export const typedTime = (typed) => (typed ? microseconds(typed) : null);

/** Return a time as the value of a `datetime-local` input. @param {number | null} time */
export const timeToType = (time) => (time ? clock(time).replace(" ", "T") : "");

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 90) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 360) / 10} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/** Return one of the daemon's messages with its times in the browser's zone. @param {string} text */
export const inLocalTime = (text) => text.replace(TIME_IN_MESSAGE, (_, day, time) => clock(`${day}T${time}Z`));

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Return one of the daemon's messages as a sentence. @param {string} text */
export const sentence = (text) => capitalised(inLocalTime(text)).replace(/(?<![.?])$/, ".");

/** Return a name with its unit, if it has one. @param {string} name @param {string} unit */
export const withUnit = (name, unit) => (unit ? `${name} (${unit})` : name);

/** Return a count with its noun, such as `2 results`. @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Return the parts that are not empty, between dots. @param {...(string | false | null | undefined)} parts */
export const listed = (...parts) => parts.filter(Boolean).join(" · ");

/** Return a result's value, or its bound. A bad one is never shown. @param {import("./types.js").Result} result */
export function reading({ quality, value, low, high }) {
  if (quality === "bad") return NONE;
  if (value != null || (low ?? high) == null) return number(value);
  return low == null ? `< ${number(high)}` : `> ${number(low)}`;
}
