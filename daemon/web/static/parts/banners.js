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
      <b role="alert">NOT LIVE</b> <span>No word from the daemon for ${age}, since ${clock(lastContact)}. Nothing here is current.</span>
    </p>`;
}

export function AlarmBanner() {
  const present = usePresent();
  const alarms = sounding(present);
  const [worst] = alarms;
  const unanswered = [...alarms, ...present.cleared_alarms].filter(
    (alarm) => !alarm.acknowledged_by && !alarm.shelved_until,
  ).length;
  const shelved = [...present.alarms, ...present.cleared_alarms].filter((alarm) => alarm.shelved_until).length;
  if (!worst && present.isOffline) return null;
  const counts = [...Map.groupBy(alarms, (alarm) => alarm.priority)];
  return html`
    <a class="banner ${worst ? `alarmed ${worst.priority}` : "calm"}" href=${link("alarms")}>
      ${counts.map(([priority, { length }]) => html`<${PriorityBadge} priority=${priority} count=${length} />`)}
      <span class="words" aria-live="polite">${worst ? `${worst.subject}: ${inLocalTime(worst.message)}` : "No alarm stands"}</span>
      ${unanswered > 0 && html`<b>${unanswered} to acknowledge</b>`}
      ${shelved > 0 && html`<span>${shelved} shelved</span>`}
    </a>`;
}
