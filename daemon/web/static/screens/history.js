// The whole history of alarms, comments and changes.

import { go } from "../lib/address.js";
import { useView } from "../lib/api.js";
import { clock, inLocalTime } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { PriorityBadge } from "../parts/badges.js";
import { Dates, Filter, optionsOf, timeIn } from "../parts/filters.js";
import { Empty, Table, Waiting } from "../parts/layout.js";

/** @import { HistoryPage } from "../lib/types.js" */

const PAGE_ENTRIES = 100;
const REFRESH_MS = 5000;
const FIRST_PAGE = { skip: null };

/** @param {{query: URLSearchParams}} props */
export function History({ query }) {
  const { monitors, sources, outputs } = usePresent();
  /** @type {{view?: HistoryPage, error?: Error}} */
  const { view, error } = useView("history", Object.fromEntries(query), REFRESH_MS);
  const skip = Number(query.get("skip"));
  /** @param {string} name @param {string} label @param {string[]} [choices] */
  const filter = (name, label, choices) =>
    html`<${Filter} name=${name} label=${label} value=${query.get(name)} also=${FIRST_PAGE} options=${choices && [["All", ""], ...optionsOf(choices)]} />`;
  return html`
    <h2>History</h2>
    <div class="toolbar">
      ${filter("show", "Show", ["alarms", "comments", "changes"])}
      ${filter("subject", "About", Object.keys({ ...monitors, ...sources, ...outputs }))}
      ${filter("priority", "Priority", ["high", "medium", "low"])}
      ${filter("text", "Containing")}
      <${Dates} start=${timeIn(query, "start")} end=${timeIn(query, "end")} also=${FIRST_PAGE} />
    </div>
    ${view ? html`<${Entries} entries=${view.entries} />` : html`<${Waiting} error=${error} />`}
    <div class="actions">
      ${skip > 0 && html`<button onClick=${() => go({ skip: Math.max(0, skip - PAGE_ENTRIES) || null })}>Newer</button>`}
      ${view?.has_more && html`<button onClick=${() => go({ skip: skip + PAGE_ENTRIES })}>Older</button>`}
    </div>`;
}

/** @param {{entries: HistoryPage["entries"]}} props */
function Entries({ entries }) {
  if (!entries.length) return html`<${Empty} title="Nothing fits these filters">Widen the dates, or choose All.<//>`;
  const rows = entries.map(({ time, subject, what, words, user, alarm, priority }, key) => ({
    key,
    cells: [
      html`<time>${clock(time)}</time>`,
      priority && html`<span><${PriorityBadge} priority=${priority} /> ${alarm}</span>`,
      subject,
      what,
      inLocalTime(words),
      user,
    ],
  }));
  return html`<section class="card"><${Table} label="History" headings=${["Time", "Alarm", "About", "What", "Detail", "By"]} rows=${rows} /></section>`;
}
