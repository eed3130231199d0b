// Polls the daemon and draws the page. Text from files and configs is only ever set as text.

import { clock, duration, number } from "./format.js";
import { Trend } from "./trend.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
const cards = new Map();
const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// Each row is its class, then its cells.
function fillTable(id, headings, rows, whenEmpty) {
  const row = (tag, className, cells) => element("tr", className, ...cells.map((cell) => element(tag, "", cell)));
  const body = rows.map(([className, ...cells]) => row("td", className, cells));
  const table = element("tbody", "", ...(rows.length ? [row("th", "", headings), ...body] : [row("td", "", [whenEmpty])]));
  if (!byId(id).firstChild?.isEqualNode(table)) byId(id).replaceChildren(table); // keeps a selection alive
}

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

function showChart(chart, events) {
  const { card, trend } = cardFor(chart);
  const { latest } = chart;
  const usable = latest && latest.quality !== "bad";
  const texts = {
    h2: `${chart.monitor}: ${chart.analyte}`,
    ".value": number(usable ? latest.value : null),
    ".unit": chart.unit,
    ".interval": usable ? `95%: ${number(latest.low)} to ${number(latest.high)}` : "",
    ".quality": latest?.quality ?? "",
    ".age": latest ? `${duration((Date.now() - Date.parse(latest.acquired)) / 1e3)} ago` : "no reading yet",
    ".reasons": latest?.reasons.join("; ") ?? "",
    ".drift": chart.drift,
  };
  for (const [selector, text] of Object.entries(texts)) card.querySelector(selector).textContent = text;
  card.querySelector(".quality").className = `quality ${latest?.quality ?? ""}`;
  card.querySelector(".value").className = `value ${latest?.quality ?? ""}`;
  const own = (event) => event.subject === chart.monitor && event.analyte === chart.analyte;
  trend.show(chart, events.filter((event) => event.state === "raised" && own(event)));
  return card;
}

function healthRows(live) {
  const sources = Object.entries(live.sources).map(([name, { problem, silent_seconds, waiting }]) => [
    problem ? "problem" : "",
    name,
    problem ?? `silent for ${duration(silent_seconds)}, ${waiting} waiting`,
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
  const shown = live.charts.map((chart) => showChart(chart, live.alarm_events));
  for (const { card } of cards.values()) card.style.display = shown.includes(card) ? "" : "none";
  const results = live.recent.toReversed().map((result) => [
    result.quality,
    clock(result.acquired) + (result.late ? " (late)" : ""),
    result.sample,
    result.analyte,
    result.quality === "bad" ? "–" : `${number(result.value)} ${result.unit}`,
    [result.quality, ...result.reasons.slice(0, 1)].join(": "),
  ]);
  fillTable("recent", ["acquired", "sample", "analyte", "value", "quality"], results, "No results yet.");
  const events = live.alarm_events.toReversed().map((event) => [
    event.state,
    clock(event.time),
    `${event.kind} ${event.state}`,
    `${event.subject}: ${event.message}`,
  ]);
  fillTable("history", ["time", "alarm", "detail"], events, "No alarms so far.");
  fillTable("health", ["part", "state"], healthRows(live), "");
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
