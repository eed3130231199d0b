// How the service itself is doing: its sources, the files that it could not read, its outputs and its disk.

import { counted, duration, inLocalTime, listed, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { Card, Facts, Table } from "../parts/layout.js";

/** @param {string | false | null | undefined} problem @param {string} otherwise */
const state = (problem, otherwise) => (problem ? html`<b class="problem">■ ${inLocalTime(problem)}</b>` : otherwise);

export const Health = () => html`<${Sources} /><${UnreadFiles} /><${Outputs} /><${Daemon} />`;

function Sources() {
  const rows = Object.entries(usePresent().sources).map(([name, { problem, silent_seconds, waiting, lost }]) => ({
    cells: {
      Source: name,
      State: state(problem, "Watched"),
      "Silent for": duration(silent_seconds),
      Waiting: waiting,
      Lost: state(lost > 0 && String(lost), "0"),
    },
  }));
  return html`<${Card} title="Sources"><${Table} label="Sources" rows=${rows} /><//>`;
}

function UnreadFiles() {
  const { problem_files, unread_files } = usePresent();
  const rows = problem_files.map(({ source, name, cause }) => ({
    cells: { Source: source, File: name, Cause: inLocalTime(cause) },
  }));
  const latest = unread_files > rows.length && "These are the latest. ";
  const listing = html`
    <${Table} label="Unread files" rows=${rows} />
    <p class="faint">${latest}A file is tried again when it changes, or when the config does.</p>`;
  return html`
    <${Card} title="Unread files (${unread_files})">
      ${rows.length ? listing : html`<p class="faint">Every file has been read.</p>`}
    <//>`;
}

function Outputs() {
  const rows = Object.entries(usePresent().outputs).map(([name, { problem, unsent, refused, refusal }]) => ({
    cells: {
      Output: name,
      State: state(problem, "Delivering"),
      Unsent: unsent,
      Refused: state(refused > 0 && `${refused}: ${refusal}`, "0"),
    },
  }));
  const none = html`
    <p class="faint">There is none. To reach InfluxDB or people, add <code>outputs</code> to the config.</p>`;
  return html`<${Card} title="Outputs">${rows.length ? html`<${Table} label="Outputs" rows=${rows} />` : none}<//>`;
}

function Daemon() {
  const { disk, results, retention_held_by, workers, worker_restarts, audit } = usePresent();
  const room = `${number((disk?.bytes_left ?? 0) / 1e9)} GB left`;
  const facts = {
    Disk: state(disk?.full && "Full: nothing is stored until there is room", room),
    Journal: listed(counted(results, "result"), retention_held_by && `retention waits for ${retention_held_by}`),
    Workers: `${workers.length} ready, ${worker_restarts} restarted`,
    "Audit head": html`<code>${audit}</code>`,
  };
  return html`<${Card} title="The daemon"><${Facts} facts=${facts} /><//>`;
}
