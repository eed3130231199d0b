// Every alarm that needs a person, or that a person has muted, by state and priority.

import { link } from "../lib/address.js";
import { clock, HOUR, inLocalTime, listed, microseconds } from "../lib/format.js";
import { html } from "../lib/html.js";
import { byUrgency, stateOf, usePresent } from "../lib/live.js";
import { PriorityBadge } from "../parts/badges.js";
import { give, WORDS } from "../parts/commands.js";
import { ask } from "../parts/form.js";
import { Action, Card, Empty, Table, timeOf } from "../parts/layout.js";

/** @import { Alarm } from "../lib/types.js" */

const TITLES = {
  unacknowledged: "Unacknowledged",
  acknowledged: "Acknowledged, and still standing",
  cleared: "Cleared, but not acknowledged",
  shelved: "Shelved: nobody is notified",
};
const COMMENT = { name: "comment", label: "Comment", required: true, ...WORDS };

export function Alarms() {
  const { alarms, cleared_alarms } = usePresent();
  const byState = Object.groupBy([...alarms, ...cleared_alarms].sort(byUrgency), stateOf);
  const states = /** @type {(keyof typeof TITLES)[]} */ (Object.keys(TITLES)).filter((state) => byState[state]);
  if (!states.length) {
    const history = html`<a href=${link("history", { show: "alarms" })}>history</a>`;
    return html`<h2>Alarms</h2><${Empty} title="No alarm needs an answer">Earlier ones are in the ${history}.<//>`;
  }
  return states.map(
    (state) => html`
      <${Card} key=${state} title="${TITLES[state]} (${byState[state]?.length})">
        <${Table} label=${TITLES[state]} rows=${byState[state]?.map(rowOf)} />
      <//>`,
  );
}

/** @param {Alarm} alarm */
const rowOf = (alarm) => ({
  key: alarm.id,
  class: `alarm ${stateOf(alarm)}`,
  cells: {
    Priority: html`<${PriorityBadge} priority=${alarm.priority} />`,
    "No.": alarm.id,
    Raised: timeOf(alarm.raised),
    Alarm: html`<${Words} alarm=${alarm} />`,
    Actions: html`<${Actions} alarm=${alarm} />`,
  },
});

/** @param {{alarm: Alarm}} props */
function Words({ alarm }) {
  const notes = listed(
    `Suspect the ${alarm.cause}`,
    alarm.cleared && `cleared ${clock(alarm.cleared)}`,
    alarm.acknowledged_by && `acknowledged by ${alarm.acknowledged_by}: ${alarm.comment}`,
    alarm.shelved_until && `shelved until ${clock(alarm.shelved_until)}`,
  );
  return html`
    <div>
      <b>${listed(alarm.subject, alarm.analyte, alarm.kind)}</b>
      <p>${inLocalTime(alarm.message)}</p>
      <p class="faint">${notes}</p>
    </div>`;
}

/** @param {{alarm: Alarm}} props */
function Actions({ alarm }) {
  const { monitors } = usePresent();
  const raised = microseconds(alarm.raised);
  const around = { monitor: alarm.subject, start: raised - 2 * HOUR, end: raised + HOUR };
  /** @param {string} label @param {(alarm: Alarm) => void} form */
  const action = (label, form) => html`<${Action} needs="operator" onClick=${() => form(alarm)}>${label}<//>`;
  return html`
    <div class="actions">
      ${!alarm.acknowledged_by && action("Acknowledge", acknowledge)}
      ${alarm.shelved_until ? action("Unshelve", unshelve) : action("Shelve", shelve)}
      ${alarm.subject in monitors && html`<a href=${link("trends", around)}>Trend</a>`}
    </div>`;
}

/** @param {Alarm} alarm */
const acknowledge = ({ id }) =>
  ask({
    title: `Acknowledge alarm ${id}`,
    action: "Acknowledge",
    fields: [COMMENT],
    submit: (typed) => give({ do: "acknowledge", alarm: id, comment: typed("comment") }),
  });

/** @param {Alarm} alarm */
const shelve = ({ id }) =>
  ask({
    title: `Shelve alarm ${id}`,
    action: "Shelve",
    note: "It is still recorded, but nobody is notified of it.",
    fields: [
      {
        name: "hours",
        label: "Hours",
        type: "number",
        min: 0.01,
        max: 168,
        step: "any",
        defaultValue: 1,
        required: true,
      },
      COMMENT,
    ],
    submit: (typed) => give({ do: "shelve", alarm: id, hours: Number(typed("hours")), comment: typed("comment") }),
  });

/** @param {Alarm} alarm */
const unshelve = ({ id }) =>
  ask({
    title: `Take alarm ${id} off the shelf`,
    action: "Unshelve",
    fields: [COMMENT],
    submit: (typed) => give({ do: "shelve", alarm: id, hours: 0, comment: typed("comment") }),
  });
