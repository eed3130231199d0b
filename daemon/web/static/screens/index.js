// The screens, by their part of the address, in the order of the header.

import { Alarms } from "./alarms.js";
import { Batches } from "./batches.js";
import { CalibrationScreen } from "./calibration.js";
import { Health } from "./health.js";
import { History } from "./history.js";
import { Overlay } from "./overlay.js";
import { Overview } from "./overview.js";
import { ResultScreen } from "./result.js";
import { chartsOf, Fields, Plates } from "./samples.js";
import { Trends } from "./trends.js";

/** @import { Present } from "../lib/live.js" */

/**
 * @typedef {object} Entry
 * @property {string} title
 * @property {import("preact").FunctionComponent<{query: URLSearchParams}>} Screen
 * @property {string} [under] the screen that it is reached from, if the header does not list it
 * @property {(present: Present) => boolean} [isOffered] whether the header lists it at this site
 */

/** @type {Entry} */
const HOME = { title: "Overview", Screen: Overview };

/** @type {Record<string, Entry>} */
const SCREENS = {
  "": HOME,
  alarms: { title: "Alarms", Screen: Alarms },
  trends: { title: "Trends", Screen: Trends },
  result: { title: "Result", Screen: ResultScreen, under: "trends" },
  plates: { title: "Plates", Screen: Plates, isOffered: (present) => chartsOf(present, "plate").length > 0 },
  fields: { title: "Fields", Screen: Fields, isOffered: (present) => chartsOf(present, "field").length > 0 },
  batches: { title: "Batches", Screen: Batches },
  overlay: { title: "Batches overlaid", Screen: Overlay, under: "batches" },
  calibration: { title: "Calibration", Screen: CalibrationScreen },
  history: { title: "History", Screen: History },
  health: { title: "Health", Screen: Health },
};

/** Return a screen, or the overview if there is none of that name. @param {string} name */
export const screenCalled = (name) => new Map(Object.entries(SCREENS)).get(name) ?? HOME;

/** Return the name and entry of each screen that the header lists. @param {Present} present */
export const offeredScreens = (present) =>
  Object.entries(SCREENS).filter(([, { under, isOffered }]) => !under && (isOffered?.(present) ?? true));
