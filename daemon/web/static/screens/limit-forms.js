// The forms with which an engineer says what drift is measured from.

import { clock, typedTime, withUnit } from "../lib/format.js";
import { giveAndTell, REASON } from "../parts/commands.js";
import { ask, optionsOf, timeField } from "../parts/form.js";

/** @import { Chart } from "../lib/types.js" */
/** @import { Span } from "./span.js" */

const LEARNED = "The limits are changed";

/** @param {Chart} chart */
export const declareSetPoint = ({ monitor, analyte, unit }) =>
  ask({
    title: `New set point for ${analyte} on ${monitor}`,
    action: "Declare",
    note: "Drift is then measured from the new level. The specification stays as it is.",
    fields: [
      { name: "level", label: withUnit("Level", unit), type: "number", step: "any", required: true },
      timeField("time", "From; empty is now"),
      { name: "settling", label: "Minutes to settle; empty is the usual", type: "number", step: "any", min: 0 },
      REASON,
    ],
    submit(typed) {
      const command = {
        do: "setpoint",
        monitors: [monitor],
        analyte,
        level: Number(typed("level")),
        time: typedTime(typed("time")),
        settling_minutes: typed("settling") ? Number(typed("settling")) : null,
        reason: typed("reason"),
      };
      return giveAndTell(command, "The set point is declared");
    },
  });

/** @param {string} monitor @param {Span} span */
export const learnFromSpan = (monitor, { start, end }) =>
  ask({
    title: `Learn drift limits for ${monitor}`,
    action: "Learn",
    note: `The span shown is from ${clock(start)} to ${clock(end)}. To learn from batches, tick them under Batches.`,
    fields: [
      {
        name: "from",
        label: "From",
        options: [
          ["The good readings of the span shown", "span"],
          ["The next good readings", "next"],
        ],
      },
      REASON,
    ],
    submit(typed) {
      const history = typed("from") === "span" ? { start, end } : {};
      return giveAndTell({ do: "learn", monitor, ...history, reason: typed("reason") }, LEARNED);
    },
  });

/** @param {string[]} batches @param {string[]} monitors that have had them */
export const learnFromBatches = (batches, monitors) =>
  ask({
    title: "Learn drift limits from good batches",
    action: "Learn",
    note: batches.join(", "),
    fields: [
      { name: "monitor", label: "Monitor", options: optionsOf(monitors) },
      {
        name: "kind",
        label: "What a good batch keeps to",
        options: [
          ["A course, with a tunnel around it", "course"],
          ["One level", "level"],
        ],
      },
      REASON,
    ],
    submit(typed) {
      const command = { monitor: typed("monitor"), batches, is_course: typed("kind") === "course" };
      return giveAndTell({ do: "learn", ...command, reason: typed("reason") }, LEARNED);
    },
  });
