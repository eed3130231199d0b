// How things stand now. The shell polls for it once, and every screen reads it from here.

import { createContext } from "preact";
import { useContext } from "preact/hooks";

/** @import { Alarm, Live, Role } from "./types.js" */

/** @typedef {Live & {isOffline: boolean}} Present While offline, `now` runs on and the rest is the last known. */

export const PresentContext = createContext(/** @type {Present} */ ({}));
export const usePresent = () => useContext(PresentContext);

const ROLES = ["viewer", "operator", "engineer"];
const PRIORITIES = ["high", "medium", "low"];

/**
 * Return whether to offer a change. Whoever has not logged in is asked to when they try.
 * @param {Present} present @param {Role} role
 */
export const mayTry = (present, role) => !present.role || ROLES.indexOf(present.role) >= ROLES.indexOf(role);

/** Return which of the four states of an alarm list it is in. @param {Alarm} alarm */
export function stateOf(alarm) {
  if (alarm.shelved_until) return "shelved";
  if (alarm.cleared) return "cleared";
  return alarm.acknowledged_by ? "acknowledged" : "unacknowledged";
}

/** Order by priority, then the unacknowledged first, then the latest first. @param {Alarm} a @param {Alarm} b */
export const byUrgency = (a, b) =>
  PRIORITIES.indexOf(a.priority) - PRIORITIES.indexOf(b.priority) ||
  Number(Boolean(a.acknowledged_by)) - Number(Boolean(b.acknowledged_by)) ||
  b.id - a.id;

/** Return the alarms that stand and are not shelved, the most urgent first. @param {Live} live */
export const sounding = (live) => live.alarms.filter((alarm) => !alarm.shelved_until).sort(byUrgency);
