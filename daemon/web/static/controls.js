// The alarms that stand, and the changes that can be made from the page.

import { ask, change } from "./api.js";
import { byId, element } from "./dom.js";
import { clock } from "./format.js";

const COMMENT = ["Comment", { name: "comment", required: true, maxLength: 1000 }];
const button = (label, onclick) => Object.assign(element("button", "", label), { onclick });

function banner(alarm) {
  const acknowledge = () =>
    ask(`Acknowledge alarm ${alarm.id}`, [COMMENT], ({ comment }) => change({ do: "acknowledge", alarm: alarm.id, comment }));
  const hours = { name: "hours", type: "number", min: 0, max: 168, step: "any", value: alarm.shelved_until ? 0 : 1, required: true };
  const shelve = () =>
    ask(`Shelve alarm ${alarm.id}`, [["Hours; 0 takes it off the shelf", hours], COMMENT], (form) =>
      change({ do: "shelve", alarm: alarm.id, hours: Number(form.hours), comment: form.comment }));
  const notes = [
    alarm.cleared && `Cleared ${clock(alarm.cleared)}.`,
    alarm.acknowledged_by && `Acknowledged by ${alarm.acknowledged_by}: ${alarm.comment}`,
    alarm.shelved_until && `Shelved until ${clock(alarm.shelved_until)}.`,
  ];
  const state = alarm.cleared || alarm.shelved_until ? "quiet" : alarm.acknowledged_by ? "seen" : "new";
  const heading = element("strong", "", `${clock(alarm.raised)} ${alarm.subject}: ${alarm.kind}, ${alarm.priority} priority. Suspect the ${alarm.cause}.`);
  const words = element("p", "", heading, alarm.message, element("small", "", notes.filter(Boolean).join(" ")));
  const row = element("div", `alarm ${state}`, words, ...(alarm.acknowledged_by ? [] : [button("Acknowledge", acknowledge)]), button("Shelve", shelve));
  row.dataset.id = alarm.id;
  return row;
}

export function showAlarms({ alarms, cleared_alarms }) {
  const list = element("div", "", ...[...alarms, ...cleared_alarms.slice(-3)].map(banner));
  if (!byId("alarms").firstChild?.isEqualNode(list)) byId("alarms").replaceChildren(list);
}

export function setBatch(monitors) {
  const fields = [
    ["Monitor", { name: "monitor", options: [["All", ""], ...monitors.map((name) => [name, name])] }],
    ["Batch; empty keeps it", { name: "batch", maxLength: 100 }],
    ["Phase, such as running, start-up, cleaning or idle", { name: "phase", maxLength: 100 }],
    ["From; empty is now", { name: "start", type: "datetime-local" }],
    ["Reason, for a correction", { name: "reason", maxLength: 1000 }],
  ];
  return ask("Set the batch and phase", fields, ({ monitor, batch, phase, start, reason }) =>
    change({
      do: "batch",
      monitors: monitor ? [monitor] : [],
      batch: batch || null,
      phase: phase || null,
      start: start ? new Date(start).getTime() * 1e3 : null,
      reason: reason || null,
    }));
}
