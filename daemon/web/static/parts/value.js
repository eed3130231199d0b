// An analyte's latest value: how old it is, whether to trust it, and where the process stands.

import { link } from "../lib/address.js";
import { duration, inLocalTime, listed, microseconds, NONE, number, reading, SECOND } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { States } from "./badges.js";

/** @import { Chart, Limits, Position, Result } from "../lib/types.js" */

/** @param {{chart: Chart}} props */
export function Value({ chart }) {
  const { isOffline } = usePresent();
  const { analyte, latest } = chart;
  const whyStale = isOffline ? "the daemon does not answer" : chart.stale;
  let body = html`<p class="value">${NONE}</p><p class="faint">No reading yet</p>`;
  if (latest && whyStale) body = html`<${Stale} result=${latest} why=${whyStale} />`;
  else if (latest) body = html`<${Current} result=${latest} chart=${chart} />`;
  return html`<div class="reading ${latest && whyStale ? "stale" : ""}"><h3>${analyte}</h3>${body}</div>`;
}

/** It has no verdict, which would only be of the past. @param {{result: Result, why: string}} props */
function Stale({ result, why }) {
  const { age, otherBatch } = useOrigin(result);
  return html`
    <p class="age">STALE: ${age} old</p>
    <${Figure} result=${result} />
    <p class="why">${listed(`Not current: ${inLocalTime(why)}`, otherBatch)}</p>`;
}

/** @param {{result: Result, chart: Chart}} props */
function Current({ result, chart: { process, limits } }) {
  const { age, otherBatch } = useOrigin(result);
  const smoothed = result.smoothed != null && `smoothed ${number(result.smoothed)}`;
  const isDoubted = result.quality !== "good" && (result.model || !result.sound);
  return html`
    <${Figure} result=${result} />
    <${States} result=${result} process=${process} />
    ${isDoubted && html`<p class="reasons">${result.reasons.join("; ")}</p>`}
    <p class="faint">${listed(`${age} ago`, otherBatch, limitsInWords(limits), smoothed)}</p>
    ${result.tunnel && html`<p class="faint">${paceInWords(result.tunnel)}</p>`}`;
}

/** @param {{result: Result}} props */
const Figure = ({ result }) => html`
  <p class="value">
    <a href=${link("result", { id: result.id })}>${reading(result)}</a> <small>${result.unit}</small>
  </p>`;

/** Return how old a result is and, if it is not of its monitor's present batch, of which. @param {Result} result */
function useOrigin({ acquired, batch, monitor }) {
  const { now, monitors } = usePresent();
  const ofBatch = batch ? `of batch ${batch}` : "from before this batch";
  return {
    age: duration((now - microseconds(acquired)) / SECOND),
    otherBatch: batch !== monitors[monitor]?.batch && ofBatch,
  };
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
