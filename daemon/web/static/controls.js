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

const QUESTIONED = 428;
const NAME = { maxLength: 100 };
const microseconds = (local) => (local ? new Date(local).getTime() * 1e3 : null);

// What looks like a slip comes back as a question. If the answer is no, the form stays open with that question.
async function changeOrAsk(command) {
  try {
    await change({ ...command, asks: true });
  } catch (error) {
    if (error.status !== QUESTIONED) throw error;
    const question = `${error.message[0].toUpperCase()}${error.message.slice(1)}`;
    const words = { warning: question, accept: "Go ahead as typed" };
    if (!(await ask("Is this a slip?", [], () => change(command), words))) throw new Error(question);
  }
}

export function setBatch(monitors) {
  const fields = [
    monitorField(monitors),
    ["New batch; empty keeps it. To mend a name, use Rename", { name: "batch", ...NAME }],
    ["Phase, such as running, start-up, cleaning or idle", { name: "phase", ...NAME }],
    ["From; empty is now", { name: "start", type: "datetime-local" }],
    ["Reason, if results are stored since then", { name: "reason", maxLength: 1000 }],
  ];
  return ask("Set the batch and phase", fields, ({ monitor, batch, phase, start, reason }) =>
    changeOrAsk({
      do: "batch",
      monitors: monitor ? [monitor] : [],
      batch: batch || null,
      phase: phase || null,
      start: microseconds(start),
      reason: reason || null,
    }));
}

function monitorField(monitors) {
  return ["Monitor", { name: "monitor", options: [["All", ""], ...monitors.map((name) => [name, name])] }];
}

// A batch's link to its report, and the buttons that change that batch alone.
export function batchRow(batch, monitors) {
  const reason = (required) => ["Reason", { name: "reason", required, maxLength: 1000 }];
  const time = (label, name) => [label, { name, type: "datetime-local", step: 1 }];
  const action = (label, fields, commandOf, send = changeOrAsk) =>
    button(label, () =>
      ask(`${label} batch ${batch}`, [monitorField(monitors), ...fields], (form) =>
        send({ batch, monitors: form.monitor ? [form.monitor] : [], ...commandOf(form) })));
  const link = Object.assign(element("a", "", batch), { href: `report.html?${new URLSearchParams({ batch })}` });
  return element("div", "batch", link,
    action("End", [time("At; empty is now", "time"), ["Phase after it, such as idle", { name: "phase", ...NAME }], reason(false)], (form) =>
      ({ do: "endbatch", time: microseconds(form.time), phase: form.phase || null, reason: form.reason || null })),
    action("Rename", [["New name", { name: "to", value: batch, required: true, ...NAME }], reason(true)], (form) =>
      ({ do: "renamebatch", to: form.to, reason: form.reason })),
    action("Correct", [time("Start; empty keeps it", "start"), time("End; empty keeps it", "until"), reason(true)], (form) =>
      ({ do: "correctbatch", start: microseconds(form.start), until: microseconds(form.until), reason: form.reason })),
    action("Review", [["Reviewed by", { name: "reviewer", required: true, ...NAME }], ["Comment", { name: "comment", maxLength: 1000 }]], (form) =>
      ({ do: "review", reviewer: form.reviewer, comment: form.comment || null }), change));
}
