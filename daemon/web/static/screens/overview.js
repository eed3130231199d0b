// The screen for the wall: a tile for each monitor. It is grey while all is well.

import { hoursOf, link } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { HOUR, listed } from "../lib/format.js";
import { html } from "../lib/html.js";
import { sounding, usePresent } from "../lib/live.js";
import { PriorityBadge } from "../parts/badges.js";
import { Search } from "../parts/filters.js";
import { Empty } from "../parts/layout.js";
import { Sparkline } from "../parts/sparkline.js";
import { Value } from "../parts/value.js";

/** @import { Alarm, Chart, Live, Spark } from "../lib/types.js" */
/** @typedef {{name: string, charts: Chart[], alarm?: Alarm}} Watched A monitor, with its most urgent alarm. */

const SPARKS_MS = 5000;
const MANY_MONITORS = 8; // beyond which tiles are small, and those that need a look come first

/** @param {{query: URLSearchParams}} props */
export function Overview({ query }) {
  const present = usePresent();
  const hours = hoursOf(query);
  const since = () => ({ start: Math.max(0, Math.round(present.now - hours * HOUR)) });
  /** @type {{view?: Spark[]}} */
  const { view = [] } = useView("sparks", { hours }, SPARKS_MS, since);
  const sparks = Map.groupBy(view, (spark) => spark.monitor);
  const areMany = Object.keys(present.monitors).length > MANY_MONITORS;
  const text = query.get("text") ?? "";
  const tiles = watched(present, areMany)
    .filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()))
    .map((monitor) => html`<${Tile} key=${monitor.name} ...${monitor} hours=${hours} sparks=${sparks} />`);
  return html`
    ${(areMany || text) && html`<div class="finder"><${Search} label="Find a monitor" value=${text} /></div>`}
    <div class="tiles ${areMany ? "many" : ""}">${tiles}</div>
    ${!tiles.length && html`<${Empty} title="No monitor has that name">Clear the search to see them all.<//>`}`;
}

/** Return the monitors, in the config's order or by urgency. @param {Live} live @param {boolean} isByUrgency */
function watched(live, isByUrgency) {
  const alarms = sounding(live);
  const monitors = [...Map.groupBy(live.charts, (chart) => chart.monitor)].map(([name, charts]) => {
    const subjects = [name, ...(live.settings[name]?.sources ?? [])];
    return { name, charts, alarm: alarms.find((alarm) => subjects.includes(alarm.subject)) };
  });
  /** @param {Watched} monitor */
  const rank = ({ alarm, charts }) =>
    alarm ? alarms.indexOf(alarm) : alarms.length + Number(!charts.some((chart) => chart.stale));
  return isByUrgency ? monitors.sort((a, b) => rank(a) - rank(b)) : monitors;
}

/** @param {Watched & {sparks: Map<string, Spark[]>, hours: number}} props */
function Tile({ name, charts, alarm, sparks, hours }) {
  const { batch, phase, shadow } = usePresent().monitors[name] ?? {};
  // A classifier has a chart for each class, of which only the one that was called is shown.
  const shown = charts.filter(({ analyte, latest, is_check }) => (latest?.label ?? analyte) === analyte && !is_check);
  const analytes = shown.map((chart) => {
    const points = sparks.get(name)?.find(({ analyte }) => analyte === chart.analyte)?.points ?? [];
    return html`
      <div class="analyte" key=${chart.analyte}>
        <${Value} chart=${chart} />
        <${Sparkline} points=${points} limits=${chart.limits} />
      </div>`;
  });
  // Where the files name their batches, none is set, and each value says which it is of.
  const noBatch = !charts.some(({ latest }) => latest?.batch) && "No batch";
  const kinds = [shown.length > 1 && "several", alarm && `alarmed ${alarm.priority}`].filter(Boolean);
  return html`
    <section class="card tile ${kinds.join(" ")}" aria-label=${name}>
      <div class="heading">
        <h2><a href=${link("trends", { monitor: name, hours })}>${name}</a></h2>
        <p class="faint">${listed(batch || noBatch, phase, shadow && "candidate in shadow")}</p>
      </div>
      ${alarm && html`<${WorstAlarm} alarm=${alarm} />`}
      ${analytes}
      ${!charts.some((chart) => chart.latest) && html`<${FirstStep} monitor=${name} />`}
    </section>`;
}

/** @param {{alarm: Alarm}} props */
const WorstAlarm = ({ alarm: { priority, analyte, kind } }) =>
  html`<a class="worst" href=${link("alarms")}><${PriorityBadge} priority=${priority} /> ${listed(analyte, kind)}</a>`;

/** @param {{monitor: string}} props */
function FirstStep({ monitor }) {
  const sources = usePresent().settings[monitor]?.sources.join(" or ");
  const health = html`<a href=${link("health")}>Health</a>`;
  return html`<p class="next">Measure a sample with ${sources}. If you have, ${health} says why it was not read.</p>`;
}
