// The forms that mark a grab sample, and that take the lab's values.

import { clock, counted, number, sentence, timeToType, typedTime, withUnit } from "../lib/format.js";
import { html } from "../lib/html.js";
import { give, giveAndTell, NAME, REASON, sendLoggedIn, uploaded } from "../parts/commands.js";
import { ask, timeField } from "../parts/form.js";
import { Table } from "../parts/layout.js";

/** @import { Chart, LabSheet } from "../lib/types.js" */

const TOLERANCE_MINUTES = 10;
const PREVIEWED_ROWS = 200;
const CORRECTION = { ...REASON, label: "Reason, if this corrects what is stored", required: false };

/**
 * The time is that of the press by the daemon's clock, however long the name and a login then take.
 * @param {string} monitor @param {number} pressed
 */
export function markSample(monitor, pressed) {
  return ask({
    title: `Sample drawn from ${monitor}`,
    action: "Mark",
    fields: [
      { name: "sample", label: "Its name, as the lab will have it", required: true, ...NAME },
      { ...timeField("time", "Drawn at"), defaultValue: timeToType(pressed), required: true },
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
      timeField("time", "Drawn at; empty if it was marked"),
      ...charts.map(({ analyte, unit }, index) => ({
        name: `value ${index}`,
        label: withUnit(analyte, unit),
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

/**
 * Show what would be stored, and store it if the user agrees.
 * @param {string} monitor @param {string} file @param {LabSheet} sheet
 */
async function preview(monitor, file, { rows, faults, notes }) {
  const remarks = [...faults, ...notes].map(sentence);
  if (!rows.length) throw new Error(["there is no value to store.", ...remarks].join(" "));
  if (rows.length > PREVIEWED_ROWS) remarks.push(`Only the first ${PREVIEWED_ROWS} are shown.`);
  const command = { do: "lab", monitor, file, rows, tolerance_minutes: TOLERANCE_MINUTES };
  const isStored = await ask({
    title: `Store ${counted(rows.length, "lab value")}?`,
    action: "Store",
    note: html`
      ${remarks.map((remark) => html`<p>${remark}</p>`)}
      <${Table} label="Preview" rows=${rows.slice(0, PREVIEWED_ROWS).map(previewOf)} />`,
    fields: [CORRECTION],
    submit: (typed) => giveAndTell({ ...command, reason: typed("reason") || null }, "The lab values are stored"),
  });
  if (!isStored) throw new Error("nothing was stored");
}

/** @param {LabSheet["rows"][number]} row */
const previewOf = ({ sample, time, analyte, value, bound, unit }) => ({
  cells: {
    Sample: sample,
    Drawn: time ? clock(time) : "By its name",
    Analyte: analyte,
    Value: value == null && !bound ? "Withdrawn" : `${bound || number(value)} ${unit}`,
  },
});
