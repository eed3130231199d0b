// The whole history of alarms, comments and changes.

import { go, timeIn } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { clock, inLocalTime } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { PriorityBadge } from "../parts/badges.js";
import { Choice, Dates, Search } from "../parts/filters.js";
import { optionsOf } from "../parts/form.js";
import { Card, Empty, Table, Toolbar, timeOf, Waiting } from "../parts/layout.js";

/** @import { HistoryPage } from "../lib/types.js" */

const PAGE_ENTRIES = 100;
const REFRESH_MS = 5000;
const FIRST_PAGE = { skip: null };

/** @param {{query: URLSearchParams}} props */
export function History({ query }) {
  /** @type {{view?: HistoryPage, error?: Error}} */
  const { view, error } = useView("history", Object.fromEntries(query), REFRESH_MS);
  const skip = Number(query.get("skip"));
  /** @param {string} label @param {number} step */
  const turn = (label, step) =>
    html`<button onClick=${() => go({ skip: Math.max(0, skip + step) || null })}>${label}</button>`;
  return html`
    <${Filters} query=${query} />
    ${view ? html`<${Entries} entries=${view.entries} />` : html`<${Waiting} error=${error} />`}
    <div class="actions">
      ${skip > 0 && turn("Newer", -PAGE_ENTRIES)}
      ${view?.has_more && turn("Older", PAGE_ENTRIES)}
    </div>`;
}

/** @param {{query: URLSearchParams}} props */
function Filters({ query }) {
  const { monitors, sources, outputs } = usePresent();
  const [start, end] = [timeIn(query, "start"), timeIn(query, "end")];
  /** @param {string} name @param {string} label @param {string[]} values */
  const choice = (name, label, values) => html`
    <${Choice} name=${name} label=${label} value=${query.get(name)} also=${FIRST_PAGE}
      options=${[["All", ""], ...optionsOf(values)]} />`;
  const span = `From ${start ? clock(start) : "the start"} until ${end ? clock(end) : "now"}`;
  return html`
    <${Toolbar} title="History">
      ${choice("show", "Show", ["alarms", "comments", "changes"])}
      ${choice("subject", "About", Object.keys({ ...monitors, ...sources, ...outputs }))}
      ${choice("priority", "Priority", ["high", "medium", "low"])}
      <${Search} label="Containing" value=${query.get("text")} also=${FIRST_PAGE} />
      <${Dates} start=${start} end=${end} also=${FIRST_PAGE} />
      ${(start || end) && html`<p class="hint">${span}</p>`}
    <//>`;
}

/** @param {{entries: HistoryPage["entries"]}} props */
function Entries({ entries }) {
  if (!entries.length) return html`<${Empty} title="Nothing fits these filters">Widen the dates, or choose All.<//>`;
  const rows = entries.map(({ time, subject, what, words, user, alarm, priority }) => ({
    class: "entry",
    cells: {
      Time: timeOf(time),
      Alarm: priority && html`<span><${PriorityBadge} priority=${priority} /> ${alarm}</span>`,
      About: subject,
      What: what,
      Detail: inLocalTime(words),
      By: user,
    },
  }));
  return html`<${Card}><${Table} label="History" rows=${rows} /><//>`;
}
