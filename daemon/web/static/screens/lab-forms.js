// The forms that mark a grab sample, and that take the lab's values.

import { capitalised, clock, inLocalTime, number, typedTime } from "../lib/format.js";
import { html } from "../lib/html.js";
import { give, NAME, REASON, sendLoggedIn, uploaded } from "../parts/commands.js";
import { ask, tell } from "../parts/form.js";
import { Table } from "../parts/layout.js";

/** @import { Chart, LabSheet } from "../lib/types.js" */

const TOLERANCE_MINUTES = 10;
const PREVIEWED_ROWS = 200;
const CORRECTION = { ...REASON, label: "Reason, if this corrects what is stored", required: false };

/** The time is that of the press, however long the name and a login then take. @param {string} monitor */
export function markSample(monitor) {
  const pressed = clock(Date.now() * 1000).replace(" ", "T");
  return ask({
    title: `Sample drawn from ${monitor}`,
    action: "Mark",
    fields: [
      { name: "sample", label: "Its name, as the lab will have it", required: true, ...NAME },
      { name: "time", label: "Drawn at", type: "datetime-local", step: 1, defaultValue: pressed, required: true },
      CORRECTION,
    ],
    submit: (typed) =>
      give({
        do: "sampled",
        monitors: [monitor],
        sample: typed("sample"),
        time: typedTime(typed("time")),
        reason: typed("reason") || null,
      }),
  });
}

/** @param {string} monitor @param {Chart[]} charts @param {string} sample @param {string[]} suggestions */
export function typeLabValues(monitor, charts, sample, suggestions) {
  return ask({
    title: `Lab values for ${monitor}`,
    action: "Preview",
    fields: [
      { name: "sample", label: "Sample", defaultValue: sample, suggestions, required: true, ...NAME },
      { name: "time", label: "Drawn at; empty if it was marked", type: "datetime-local", step: 1 },
      ...charts.map(({ analyte, unit }, index) => ({
        name: `value ${index}`,
        label: `${analyte} (${unit})`,
        type: "number",
        step: "any",
      })),
    ],
    submit(typed) {
      const shared = { place: "as typed", sample: typed("sample"), time: typedTime(typed("time")), bound: "" };
      const rows = charts.flatMap(({ analyte, unit }, index) =>
        typed(`value ${index}`) ? [{ ...shared, analyte, unit, value: Number(typed(`value ${index}`)) }] : [],
      );
      return preview(monitor, "the page", { rows, faults: [], notes: [] });
    },
  });
}

/** @param {string} monitor */
export const uploadSheet = (monitor) =>
  ask({
    title: `Lab sheet for ${monitor}`,
    action: "Preview",
    fields: [{ name: "sheet", label: "A table, a workbook or an analyser's export", type: "file", required: true }],
    async submit(_, form) {
      const upload = await uploaded(form, "sheet");
      return preview(monitor, upload.file, await (await sendLoggedIn("sheet", { monitor, ...upload })).json());
    },
  });

/** Show what would be stored, and store it if the user agrees. @param {string} monitor @param {string} file @param {LabSheet} sheet */
async function preview(monitor, file, { rows, faults, notes }) {
  const remarks = [...faults, ...notes].map((line) => capitalised(inLocalTime(line)));
  if (!rows.length) throw new Error(["there is no value to store", ...remarks].join(". "));
  const shown = rows.slice(0, PREVIEWED_ROWS).map(({ sample, time, analyte, value, bound, unit }, key) => ({
    key,
    cells: [
      sample,
      time ? clock(time) : "By its name",
      analyte,
      value == null && !bound ? "Withdrawn" : `${bound || number(value)} ${unit}`,
    ],
  }));
  let reply = "";
  const isStored = await ask({
    title: `Store ${rows.length} lab value(s)?`,
    action: "Store",
    note: html`<${Table} label="Preview" headings=${["Sample", "Drawn", "Analyte", "Value"]} rows=${shown} />${remarks.map((line) => html`<p>${line}.</p>`)}`,
    fields: [CORRECTION],
    async submit(typed) {
      const command = {
        do: "lab",
        monitor,
        file,
        rows,
        tolerance_minutes: TOLERANCE_MINUTES,
        reason: typed("reason") || null,
      };
      reply = await (await give(command)).text();
    },
  });
  if (!isStored) throw new Error("nothing was stored");
  await tell("The lab values are stored", reply);
}
