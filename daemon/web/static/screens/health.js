// How the service itself is doing: its sources, the files that it could not read, its outputs and its disk.

import { duration, inLocalTime, listed, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { Empty, Table } from "../parts/layout.js";

/** @param {string | false | null} problem @param {string} otherwise */
const state = (problem, otherwise) => (problem ? html`<b class="problem">■ ${inLocalTime(problem)}</b>` : otherwise);

export function Health() {
  const present = usePresent();
  const { disk, problem_files, unread_files } = present;
  const sources = Object.entries(present.sources).map(([name, { problem, silent_seconds, waiting, lost }]) => ({
    key: name,
    cells: [name, state(problem, "Watched"), duration(silent_seconds), waiting, state(lost > 0 && String(lost), "0")],
  }));
  const files = problem_files.map(({ source, name, cause }) => ({
    key: `${source}/${name}`,
    cells: [source, name, cause],
  }));
  const outputs = Object.entries(present.outputs).map(([name, { problem, unsent, refused, refusal }]) => ({
    key: name,
    cells: [name, state(problem, "Delivering"), unsent, state(refused > 0 && `${refused}: ${refusal}`, "0")],
  }));
  const daemon = [
    [
      "Disk",
      state(
        Boolean(disk?.full) && "Full: nothing is stored until there is room",
        `${number((disk?.bytes_left ?? 0) / 1e9)} GB left`,
      ),
    ],
    [
      "Journal",
      listed(
        `${present.results} results`,
        present.retention_held_by && `retention waits for ${present.retention_held_by}`,
      ),
    ],
    ["Workers", `${present.workers.length} ready, ${present.worker_restarts} restarted`],
    ["Audit head", html`<code>${present.audit}</code>`],
  ].map((cells) => ({ key: cells[0], cells }));

  return html`
    <section class="card">
      <h2>Sources</h2>
      <${Table} label="Sources" headings=${["Source", "State", "Silent for", "Waiting", "Lost"]} rows=${sources} />
    </section>
    <section class="card">
      <h2>Unread files (${unread_files})</h2>
      ${
        files.length
          ? html`
            <${Table} label="Unread files" headings=${["Source", "File", "Cause"]} rows=${files} />
            <p class="faint">These are the latest. A file is tried again when it changes, or when the config does.</p>`
          : html`<p class="faint">Every file has been read.</p>`
      }
    </section>
    <section class="card">
      <h2>Outputs</h2>
      ${
        outputs.length
          ? html`<${Table} label="Outputs" headings=${["Output", "State", "Unsent", "Refused"]} rows=${outputs} />`
          : html`<${Empty} title="Results and alarms go nowhere but here">To reach InfluxDB or people, add <code>outputs</code> to the config.<//>`
      }
    </section>
    <section class="card">
      <h2>The daemon</h2>
      <${Table} label="The daemon" headings=${["Part", "State"]} rows=${daemon} />
    </section>`;
}
