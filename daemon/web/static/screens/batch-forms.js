// The forms that start, end, rename, correct and review a batch.

import { typedTime } from "../lib/format.js";
import { give, giveOrAsk, NAME, REASON, WORDS } from "../parts/commands.js";
import { ask, optionsOf, timeField } from "../parts/form.js";

/** @import { Live } from "../lib/types.js" */

const USUAL_PHASES = ["running", "start-up", "cleaning", "idle"];
const LATE_REASON = { ...REASON, label: "Reason, if results are stored since then", required: false };

/** @param {Live} live @param {string} label */
function phaseField({ settings }, label) {
  const named = Object.values(settings).flatMap(({ phases }) => phases);
  return { name: "phase", label, suggestions: [...new Set([...named, ...USUAL_PHASES])], ...NAME };
}

/** @param {Live} live */
export const setBatch = (live) =>
  ask({
    title: "Set the batch and phase",
    action: "Set",
    note: "A new name starts a new batch. To mend a name, use Rename under Batches.",
    fields: [
      { name: "monitor", label: "Monitor", options: [["All", ""], ...optionsOf(Object.keys(live.monitors))] },
      { name: "batch", label: "Batch; empty keeps it", ...NAME },
      phaseField(live, "Phase"),
      timeField("start", "From; empty is now"),
      LATE_REASON,
    ],
    submit: (typed) =>
      giveOrAsk({
        do: "batch",
        monitors: typed("monitor") ? [typed("monitor")] : [],
        batch: typed("batch") || null,
        phase: typed("phase") || null,
        start: typedTime(typed("start")),
        reason: typed("reason") || null,
      }),
  });

/** @typedef {{batch: string, monitors: string[]}} Which */

/** @param {Which} which @param {Live} live */
export const endBatch = (which, live) =>
  ask({
    title: `End batch ${which.batch}`,
    action: "End",
    fields: [timeField("time", "At; empty is now"), phaseField(live, "Phase after it, such as idle"), LATE_REASON],
    submit: (typed) =>
      giveOrAsk({
        do: "endbatch",
        ...which,
        time: typedTime(typed("time")),
        phase: typed("phase") || null,
        reason: typed("reason") || null,
      }),
  });

/** @param {Which} which */
export const renameBatch = (which) =>
  ask({
    title: `Rename batch ${which.batch}`,
    action: "Rename",
    fields: [{ name: "to", label: "New name", defaultValue: which.batch, required: true, ...NAME }, REASON],
    submit: (typed) => giveOrAsk({ do: "renamebatch", ...which, to: typed("to"), reason: typed("reason") }),
  });

/** @param {Which} which */
export const correctBatch = (which) =>
  ask({
    title: `Correct batch ${which.batch}`,
    action: "Correct",
    fields: [timeField("start", "Start; empty keeps it"), timeField("until", "End; empty keeps it"), REASON],
    submit: (typed) =>
      giveOrAsk({
        do: "correctbatch",
        ...which,
        start: typedTime(typed("start")),
        until: typedTime(typed("until")),
        reason: typed("reason"),
      }),
  });

/** @param {Which} which @param {Live} live */
export const reviewBatch = (which, live) =>
  ask({
    title: `Review batch ${which.batch}`,
    action: "Record the review",
    fields: [
      { name: "reviewer", label: "Reviewed by", defaultValue: live.user ?? "", required: true, ...NAME },
      { name: "comment", label: "Comment", ...WORDS },
    ],
    submit: (typed) => give({ do: "review", ...which, reviewer: typed("reviewer"), comment: typed("comment") || null }),
  });
