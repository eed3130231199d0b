// An analyte's latest value: how old it is, whether to trust it, and where the process stands.

import { link } from "../lib/address.js";
import { duration, inLocalTime, listed, microseconds, NONE, number, reading, SECOND } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { Process, Verdict } from "./badges.js";

/** @import { Chart, Limits, Position } from "../lib/types.js" */

/** @param {{chart: Chart}} props */
export function Value({ chart: { monitor, analyte, unit, latest, stale, process, limits } }) {
  const { now, isOffline, monitors } = usePresent();
  if (!latest)
    return html`<div class="reading"><h3>${analyte}</h3><p class="value">${NONE}</p><p class="faint">No reading yet</p></div>`;

  const age = duration((now - microseconds(latest.acquired)) / SECOND);
  const whyStale = isOffline ? "the daemon does not answer" : stale;
  const ofOtherBatch =
    latest.batch !== monitors[monitor]?.batch && (latest.batch ? `of batch ${latest.batch}` : "from before this batch");
  const value = html`<p class="value"><a href=${link("result", { id: latest.id })}>${reading(latest)}</a> <small>${unit}</small></p>`;
  if (whyStale) {
    return html`
      <div class="reading stale">
        <h3>${analyte}</h3>
        <p class="age">STALE: ${age} old</p>
        ${value}
        <p>${listed(`Not current: ${inLocalTime(whyStale)}`, ofOtherBatch)}</p>
      </div>`;
  }
  return html`
    <div class="reading">
      <h3>${analyte}</h3>
      ${value}
      <p class="states">${process && html`<${Process} state=${process} />`} <${Verdict} result=${latest} /></p>
      ${latest.quality !== "good" && latest.model && html`<p class="reasons">${latest.reasons.join("; ")}</p>`}
      <p class="faint">${listed(`${age} ago`, ofOtherBatch, limitsInWords(limits), latest.smoothed != null && `smoothed ${number(latest.smoothed)}`)}</p>
      ${latest.tunnel && html`<p class="faint">${paceInWords(latest.tunnel)}</p>`}
    </div>`;
}

/** @param {Limits} limits */
function limitsInWords({ low, high }) {
  if (low == null) return high != null && `at most ${number(high)}`;
  return high == null ? `at least ${number(low)}` : `limits ${number(low)} to ${number(high)}`;
}

/** Return how a batch stands against the golden ones. @param {Position} position */
export function paceInWords({ progress, hours_ahead, forecast, forecast_low, forecast_high }) {
  return listed(
    `${Math.round(100 * progress)}% of the way`,
    `${duration(Math.abs(hours_ahead) * 3600)} ${hours_ahead < 0 ? "behind" : "ahead"}`,
    forecast != null && `forecast ${number(forecast)} (${number(forecast_low)} to ${number(forecast_high)})`,
  );
}
