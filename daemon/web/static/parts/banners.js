// What stays in sight on every screen: the most urgent alarm, and a lost connection.

import { link } from "../lib/address.js";
import { clock, duration, inLocalTime, SECOND } from "../lib/format.js";
import { html } from "../lib/html.js";
import { sounding, usePresent } from "../lib/live.js";
import { PriorityBadge } from "./badges.js";

/** @param {{lastContact: number}} props */
export function OfflineBanner({ lastContact }) {
  const age = duration((usePresent().now - lastContact) / SECOND);
  return html`
    <p class="banner offline">
      <b role="alert">NOT LIVE</b>
      <span>No word from the daemon for ${age}, since ${clock(lastContact)}. Nothing here is current.</span>
    </p>`;
}

export function AlarmBanner() {
  const present = usePresent();
  const alarms = sounding(present);
  const [worst] = alarms;
  const listed = [...present.alarms, ...present.cleared_alarms];
  const unanswered = listed.filter((alarm) => !alarm.acknowledged_by && !alarm.shelved_until).length;
  const shelved = listed.filter((alarm) => alarm.shelved_until).length;
  if (!worst && present.isOffline) return null;
  const calm = present.alarms.length ? "Only shelved alarms stand" : "No alarm stands";
  const words = worst ? `${worst.subject}: ${inLocalTime(worst.message)}` : calm;
  const counts = [...Map.groupBy(alarms, (alarm) => alarm.priority)];
  return html`
    <a class="banner ${worst ? `alarmed ${worst.priority}` : "calm"}" href=${link("alarms")}>
      ${counts.map(([priority, { length }]) => html`<${PriorityBadge} priority=${priority} count=${length} />`)}
      <span class="words" aria-live="polite">${words}</span>
      ${unanswered > 0 && html`<b>${unanswered} to acknowledge</b>`}
      ${shelved > 0 && html`<span>${shelved} shelved</span>`}
    </a>`;
}
