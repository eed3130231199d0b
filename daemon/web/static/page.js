// Polls the daemon and draws the page.

import { get, logIn, send } from "./api.js";
import { batchRow, setBatch, showAlarms } from "./controls.js";
import { byId, element, fillTable, setTexts } from "./dom.js";
import { showFields } from "./field.js";
import { clock, duration, number, qualityOf, valueOf } from "./format.js";
import { showPlate } from "./plate.js";
import { showPoint } from "./point.js";
import { Trend } from "./trend.js";

const POLL_MS = 1000;
const cards = new Map();
let [lastContact, lastLive] = [null, null];

// It ends with the latest reading, so that a stopped line still shows how it ended.
function span(end = Date.now()) {
  return { start: Math.max(0, Math.round((end - byId("range").value * 3600e3) * 1e3)), end: Math.round((end + 60e3) * 1e3) };
}

function cardFor(chart) {
  const key = JSON.stringify([chart.monitor, chart.analyte]);
  if (!cards.has(key)) {
    const card = byId("charts").appendChild(byId("chart").content.firstElementChild.cloneNode(true));
    cards.set(key, { card, trend: new Trend(card.querySelector(".plots"), showPoint) });
  }
  return cards.get(key);
}

// A long span is asked for again less often.
async function showTrend(chart, live) {
  const own = cardFor(chart);
  const hours = Number(byId("range").value);
  const isFresh = own.audit === live.audit || Date.now() - own.asked < Math.min(hours * 100, 30e3);
  if (isFresh && own.hours === hours) return;
  const asked = Date.now();
  const { monitor, analyte, latest } = chart;
  own.trend.show(await get("trend", { monitor, analyte, ...span(latest ? Date.parse(latest.acquired) : asked) }), chart);
  Object.assign(own, { hours, asked, audit: live.audit });
}

// A value that is no longer current must not look good.
const verdict = ({ latest, stale }) => {
  const quality = latest ? qualityOf(latest) : "";
  return stale && quality !== "bad" ? "stale" : quality;
};

function tile(chart, live) {
  const { latest, monitor, analyte, unit } = chart;
  const { batch, phase, shadow } = live.monitors[monitor];
  const isAlarmed = live.alarms.some((one) => one.subject === monitor && [analyte, ""].includes(one.analyte));
  const notes = [verdict(chart) || "no reading", batch && `batch ${batch}`, phase, shadow && "candidate in shadow"];
  const value = element("b", verdict(chart), valueOf(latest && latest.quality !== "bad" ? latest : {}));
  const parts = [element("h2", "", `${monitor}: ${analyte}`), value, ` ${unit}`, element("small", "", notes.filter(Boolean).join(", "))];
  return Object.assign(element("div", `card tile ${isAlarmed ? "alarmed" : ""}`, ...parts), { onclick: () => cardFor(chart).card.scrollIntoView() });
}

function replace(target, ...children) {
  const next = element("div", "", ...children);
  if (!target.firstChild?.isEqualNode(next)) target.replaceChildren(next);
}

function detail({ sample, label, low, high, smoothed }) {
  const own = label == null ? `95%: ${number(low)} to ${number(high)}` : `${sample} is called ${label}`;
  return smoothed == null ? own : `${own}; smoothed ${number(smoothed)}`;
}

function showChart(chart) {
  const { card } = cardFor(chart);
  const { latest } = chart;
  const usable = latest && latest.quality !== "bad";
  const texts = {
    h2: `${chart.monitor}: ${chart.analyte}`,
    ".value": valueOf(usable ? latest : {}),
    ".unit": chart.unit,
    ".interval": usable ? detail(latest) : "",
    ".quality": verdict(chart),
    ".age": latest ? `${duration((Date.now() - Date.parse(latest.acquired)) / 1e3)} ago` : "no reading yet",
    ".reasons": [chart.stale && `not current: ${chart.stale}`, ...(latest?.reasons ?? [])].filter(Boolean).join("; "),
    ".drift": chart.drift,
  };
  setTexts(card, texts);
  card.querySelector(".quality").className = `quality ${verdict(chart)}`;
  card.querySelector(".value").className = `value ${verdict(chart)}`;
  showPlate(card.querySelector(".plate"), chart.wells);
  return card;
}

function pointer(label, id) {
  const made = element("button", "link", label);
  made.dataset.result = id;
  return made;
}

function healthRows(live) {
  const sources = Object.entries(live.sources).map(([name, { problem, silent_seconds, waiting, lost }]) => [
    problem || lost ? "problem" : "",
    name,
    problem ?? `silent for ${duration(silent_seconds)}, ${waiting} waiting${lost ? `, ${lost} lost` : ""}`,
  ]);
  const outputs = Object.entries(live.outputs).map(([name, { problem, unsent, refused }]) => [
    problem || refused ? "problem" : "",
    name,
    [problem, `${unsent} unsent`, refused && `${refused} refused`].filter(Boolean).join(", "),
  ]);
  const files = live.problem_files.slice(0, 5).map((file) => ["problem", file.source, `${file.name}: ${file.cause}`]);
  const updates = Object.entries(live.monitors).filter(([, { update }]) => update).map(([name, { update }]) => ["", name, update]);
  return [...sources, ...outputs, ...updates, ["", "journal", `${live.results} results, ${live.unread_files} unread files`], ...files];
}

function show(live) {
  byId("title").textContent = live.title;
  document.title = live.alarms.length ? `(${live.alarms.length}) ${live.title}` : live.title;
  showAlarms(live);
  byId("login").textContent = live.user ? `Log out ${live.user}` : "Log in";
  byId("export").href = `api/export?${new URLSearchParams(span())}`;
  replace(byId("overview"), ...live.charts.map((chart) => tile(chart, live)));
  const row = (batch) => batchRow(batch, Object.keys(live.monitors));
  replace(byId("batches"), ...(live.batches.length ? live.batches.map(row) : ["No batch has been named."]));
  showFields(live.fields);
  const shown = live.charts.map(showChart);
  for (const { card } of cards.values()) card.style.display = shown.includes(card) ? "" : "none";
  const results = live.recent.toReversed().map((result) => [
    qualityOf(result),
    clock(result.acquired) + (result.late ? " (late)" : ""),
    pointer(result.role === "sample" ? result.sample : `${result.sample} (${result.role})`, result.id),
    `${result.monitor}: ${result.analyte}`,
    result.quality === "bad" ? "–" : `${valueOf(result)} ${result.unit}`,
    [qualityOf(result), ...result.reasons.slice(0, 1)].join(": "),
  ]);
  fillTable(byId("recent"), ["acquired", "sample", "analyte", "value", "quality"], results, "No results yet.");
  const events = live.alarm_events.toReversed().map((event) => [
    event.state,
    clock(event.time),
    `${event.kind} ${event.state}`,
    `${event.subject}: ${event.user ? `${event.user}: ` : ""}${event.message}`,
  ]);
  fillTable(byId("history"), ["time", "alarm", "detail"], events, "No alarms so far.");
  fillTable(byId("health"), ["part", "state"], healthRows(live), "");
}

async function poll() {
  try {
    const live = (lastLive = await get("live"));
    if (!live.running) throw new Error("the daemon is not running");
    show(live);
    lastContact = Date.now();
    document.body.className = "";
    byId("connection").textContent = `Live, ${clock(lastContact)}`;
    for (const chart of live.charts) await showTrend(chart, live);
  } catch (error) {
    console.warn(error);
    document.body.className = "offline";
    if (error.status === 401 && !document.querySelector(".ask")) logIn();
    byId("connection").textContent = `NOT LIVE${lastContact ? `: last contact ${clock(lastContact)}` : ""}`;
  }
  setTimeout(poll, POLL_MS);
}

const hours = new URLSearchParams(location.search).get("hours") ?? localStorage.getItem("hours");
if ([...byId("range").options].some((option) => option.value === hours)) byId("range").value = hours;
byId("range").onchange = () => localStorage.setItem("hours", byId("range").value);
byId("login").onclick = () => (lastLive?.user ? send("session", {}, "DELETE") : logIn());
byId("batch").onclick = () => setBatch(Object.keys(lastLive?.monitors ?? {}));
document.onclick = ({ target }) => target.dataset.result && showPoint(target.dataset.result);
poll();
