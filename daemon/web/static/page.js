// Polls the daemon and draws the page.

import { byId, element, fillTable, setTexts } from "./dom.js";
import { showFields } from "./field.js";
import { clock, duration, number } from "./format.js";
import { Trend } from "./trend.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
const cards = new Map();

function showAlarms(alarms) {
  const banner = (alarm) =>
    element("p", "alarm", element("strong", "", `${clock(alarm.time)} ${alarm.subject}: ${alarm.kind}`), alarm.message);
  const list = element("div", "", ...alarms.map(banner));
  if (!byId("alarms").firstChild?.isEqualNode(list)) byId("alarms").replaceChildren(list);
}

function cardFor(chart) {
  const key = JSON.stringify([chart.monitor, chart.analyte]);
  if (!cards.has(key)) {
    const card = byId("chart").content.firstElementChild.cloneNode(true);
    byId("charts").append(card);
    cards.set(key, { card, trend: new Trend(card.querySelector(".plot")) });
  }
  return cards.get(key);
}

const detail = ({ sample, label, low, high }) =>
  label == null ? `95%: ${number(low)} to ${number(high)}` : `${sample} is called ${label}`;

function showChart(chart) {
  const { card, trend } = cardFor(chart);
  const { latest } = chart;
  const usable = latest && latest.quality !== "bad";
  const texts = {
    h2: `${chart.monitor}: ${chart.analyte}`,
    ".value": number(usable ? latest.value : null),
    ".unit": chart.unit,
    ".interval": usable ? detail(latest) : "",
    ".quality": latest?.quality ?? "",
    ".age": latest ? `${duration((Date.now() - Date.parse(latest.acquired)) / 1e3)} ago` : "no reading yet",
    ".reasons": latest?.reasons.join("; ") ?? "",
    ".drift": chart.drift,
  };
  setTexts(card, texts);
  card.querySelector(".quality").className = `quality ${latest?.quality ?? ""}`;
  card.querySelector(".value").className = `value ${latest?.quality ?? ""}`;
  trend.show(chart);
  return card;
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
  return [...sources, ...outputs, ["", "journal", `${live.results} results, ${live.unread_files} unread files`], ...files];
}

function show(live) {
  byId("title").textContent = live.title;
  document.title = live.alarms.length ? `(${live.alarms.length}) ${live.title}` : live.title;
  showAlarms(live.alarms);
  showFields(live.fields);
  const shown = live.charts.map(showChart);
  for (const { card } of cards.values()) card.style.display = shown.includes(card) ? "" : "none";
  const results = live.recent.toReversed().map((result) => [
    result.quality,
    clock(result.acquired) + (result.late ? " (late)" : ""),
    result.role === "sample" ? result.sample : `${result.sample} (${result.role})`,
    `${result.monitor}: ${result.analyte}`,
    result.quality === "bad" ? "–" : `${number(result.value)} ${result.unit}`,
    [result.quality, ...result.reasons.slice(0, 1)].join(": "),
  ]);
  fillTable(byId("recent"), ["acquired", "sample", "analyte", "value", "quality"], results, "No results yet.");
  const events = live.alarm_events.toReversed().map((event) => [
    event.state,
    clock(event.time),
    `${event.kind} ${event.state}`,
    `${event.subject}: ${event.message}`,
  ]);
  fillTable(byId("history"), ["time", "alarm", "detail"], events, "No alarms so far.");
  fillTable(byId("health"), ["part", "state"], healthRows(live), "");
}

let lastContact = null;

async function poll() {
  try {
    const live = await (await fetch("api/live", { signal: AbortSignal.timeout(TIMEOUT_MS) })).json();
    if (!live.running) throw new Error("the daemon is not running");
    show(live);
    lastContact = Date.now();
    document.body.className = "";
    byId("connection").textContent = `Live, ${clock(lastContact)}`;
  } catch (error) {
    console.warn(error);
    document.body.className = "offline";
    byId("connection").textContent = `NOT LIVE${lastContact ? `: last contact ${clock(lastContact)}` : ""}`;
  }
  setTimeout(poll, POLL_MS);
}

poll();
