// The screen for the wall: a tile for each monitor. It is grey while all is well.

import { useState } from "preact/hooks";
import { hoursOf, link } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { HOUR, listed } from "../lib/format.js";
import { html } from "../lib/html.js";
import { sounding, usePresent } from "../lib/live.js";
import { PriorityBadge } from "../parts/badges.js";
import { Input } from "../parts/form.js";
import { Empty } from "../parts/layout.js";
import { Sparkline } from "../parts/sparkline.js";
import { Value } from "../parts/value.js";

/** @import { Alarm, Chart, Spark } from "../lib/types.js" */

const SPARKS_MS = 5000;
const MANY_MONITORS = 8; // beyond which tiles are small, and those that need a look come first

/** @param {{query: URLSearchParams}} props */
export function Overview({ query }) {
  const present = usePresent();
  const [search, setSearch] = useState("");
  const hours = hoursOf(query);
  const since = () => ({ start: Math.max(0, Math.round(Date.now() * 1000 - hours * HOUR)) });
  /** @type {{view?: Spark[]}} */
  const { view: sparks = [] } = useView("sparks", { hours }, SPARKS_MS, since);

  const alarms = sounding(present);
  const tiles = [...Map.groupBy(present.charts, (chart) => chart.monitor)].map(([name, charts]) => {
    const subjects = [name, ...(present.settings[name]?.sources ?? [])];
    return { name, charts, alarm: alarms.find((alarm) => subjects.includes(alarm.subject)) };
  });
  const areMany = tiles.length > MANY_MONITORS;
  /** @param {typeof tiles[0]} tile */
  const rank = ({ alarm, charts }) =>
    alarm ? alarms.indexOf(alarm) : alarms.length + Number(!charts.some((chart) => chart.stale));
  if (areMany) tiles.sort((a, b) => rank(a) - rank(b));
  const shown = tiles.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));

  /** @param {{currentTarget: HTMLInputElement}} event */
  const onInput = (event) => setSearch(event.currentTarget.value);
  return html`
    ${areMany && html`<div class="toolbar"><${Input} name="search" label="Find a monitor" type="search" onInput=${onInput} /></div>`}
    <div class="tiles ${areMany ? "many" : ""}">
      ${shown.map((tile) => html`<${Tile} key=${tile.name} ...${tile} hours=${hours} sparks=${sparks.filter((spark) => spark.monitor === tile.name)} />`)}
    </div>
    ${shown.length === 0 && html`<${Empty} title="No monitor has that name">Clear the search to see them all.<//>`}`;
}

/** @param {{name: string, charts: Chart[], alarm?: Alarm, sparks: Spark[], hours: number}} props */
function Tile({ name, charts, alarm, sparks, hours }) {
  const { monitors, settings } = usePresent();
  const { batch, phase, shadow } = monitors[name] ?? {};
  // A classifier has a chart for each class, of which only the one that was called is shown.
  const values = charts.filter(({ analyte, latest, is_check }) => (latest?.label ?? analyte) === analyte && !is_check);
  return html`
    <section class="card tile ${alarm ? `alarmed ${alarm.priority}` : ""}" aria-label=${name}>
      <h2><a href=${link("trends", { monitor: name, hours })}>${name}</a></h2>
      <p class="faint">${listed(batch ? `Batch ${batch}` : "No batch", phase, shadow && "candidate in shadow")}</p>
      ${alarm && html`<a class="worst" href=${link("alarms")}><${PriorityBadge} priority=${alarm.priority} /> ${listed(alarm.analyte, alarm.kind)}</a>`}
      ${values.map(
        (chart) => html`
          <div class="analyte" key=${chart.analyte}>
            <${Value} chart=${chart} />
            <${Sparkline} points=${sparks.find((spark) => spark.analyte === chart.analyte)?.points ?? []} limits=${chart.limits} />
          </div>`,
      )}
      ${!charts.some((chart) => chart.latest) && html`<p class="next">Measure a sample with ${settings[name]?.sources.join(" or ")}. If you have, <a href=${link("health")}>Health</a> says why it was not read.</p>`}
    </section>`;
}
