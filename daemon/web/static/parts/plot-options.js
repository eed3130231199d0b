// How a `Plot` looks, in uPlot's terms.

import uPlot from "uplot";
import { clock, number, SECOND } from "../lib/format.js";
import { colour } from "./theme.js";

/** @import { PlotProps, Series } from "./plot.js" */

const TIME_STEPS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800, 2592000,
  31536000,
];
const DENSE_POINTS = 500;
const FONT = "12px system-ui, sans-serif";

/** @param {() => PlotProps} props @param {number} width @returns {uPlot.Options} */
export function optionsFor(props, width) {
  const { series, height, xLabel, group, onZoom, isLogarithmic } = props();
  const axis = {
    stroke: colour("faint"),
    font: FONT,
    labelFont: FONT,
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
  };
  /** @type {uPlot.Axis.Values} */
  const numbers = (_, ticks) => ticks.map((tick) => (tick == null ? null : number(tick)));
  const xAxis = xLabel
    ? { label: xLabel, labelSize: 18, size: 24, space: 70, values: numbers }
    : { size: 38, space: 72, incrs: TIME_STEPS, values: timeLabels };
  const edges = series.flatMap(({ look }, index) => (look === "edge" ? [index + 1] : []));
  return {
    width,
    height,
    padding: [8, 26, 0, 0],
    legend: { show: false },
    cursor: {
      y: false,
      points: { show: false },
      drag: { x: Boolean(onZoom), setScale: false, dist: 8 },
      ...(group && {
        sync: { key: group, filters: { pub: (type) => type.startsWith("mousemove") || type === "mouseleave" } },
      }),
    },
    scales: {
      x: { time: !xLabel, distr: isLogarithmic ? 3 : 1, range: (_, first, last) => props().across ?? [first, last] },
      y: { range: (_, least, most) => rangeOf([least, most, ...(props().guides ?? []).map(({ y }) => y)]) },
      floor: { range: [0, 1] },
    },
    axes: [
      { ...axis, ...xAxis },
      { ...axis, size: 62, gap: 3, space: 28, values: numbers },
    ],
    series: [{}, ...series.map(lookOf)],
    bands: edges.flatMap((low, index) =>
      index % 2 ? [] : [{ series: [low + 1, low], fill: colour(series[low - 1]?.colour ?? "") }],
    ),
    hooks: {
      drawAxes: [(plot) => drawGuides(plot, props())],
      setSelect: [(plot) => zoomToSelection(plot, props())],
    },
  };
}

/** Return whether to draw it one pixel wide, which is far quicker with no graphics card. @param {Series} series */
export const isDense = ({ x }) => x.length > DENSE_POINTS;

/** @param {Series} series @returns {uPlot.Series} */
function lookOf(series) {
  const { colour: name, look = "line" } = series;
  const stroke = colour(name);
  const alone = { stroke, paths: () => null };
  /** @type {Record<typeof look, uPlot.Series>} */
  const looks = {
    line: { stroke, width: isDense(series) ? 1 : 1.5, points: { size: 4, fill: stroke, filter: isolated } },
    thick: { stroke, width: 2.5, points: { show: false } },
    dashed: { stroke, width: 1, dash: [5, 4], points: { show: false } },
    steps: { stroke, width: 1.5, paths: uPlot.paths.stepped?.({ align: 1 }), points: { show: false } },
    bars: { stroke, fill: stroke, width: 0, paths: uPlot.paths.bars?.({ size: [0.8] }), points: { show: false } },
    edge: { stroke, width: 0.5, points: { show: false } },
    dots: { ...alone, points: { show: true, size: 8, width: 2, fill: colour("card") } },
    squares: { ...alone, points: { show: true, size: 10, fill: stroke, paths: squares } },
    floor: { ...alone, scale: "floor", points: { show: true, size: 7, fill: stroke } },
  };
  return looks[look];
}

/**
 * Where points are too dense to show, return those that no line reaches.
 * @param {uPlot} plot @param {number} series @param {boolean} areAllShown
 */
function isolated(plot, series, areAllShown) {
  if (areAllShown) return null;
  const values = plot.data[series] ?? [];
  const drawn = [...values.keys()].filter((index) => values[index] !== undefined);
  /** @param {number} place */
  const hasValue = (place) => values[drawn[place] ?? -1] != null;
  return drawn.filter((_, place) => hasValue(place) && !hasValue(place - 1) && !hasValue(place + 1));
}

/** @type {uPlot.Series.Points.PathBuilder} */
function squares(plot, series) {
  const [fill, side] = [new Path2D(), 9 * devicePixelRatio];
  for (const [index, y] of [...(plot.data[series] ?? [])].entries()) {
    const x = plot.data[0][index];
    if (x != null && y != null)
      fill.rect(plot.valToPos(x, "x", true) - side / 2, plot.valToPos(y, "y", true) - side / 2, side, side);
  }
  return { fill, stroke: fill, clip: null, flags: 0 };
}

/** Return each tick's time of day, and its date where that changes. @param {uPlot} _ @param {number[]} ticks */
function timeLabels(_, ticks) {
  const labels = ticks.map((tick) => clock(tick * SECOND).split(" "));
  const hasSeconds = labels.some(([, time]) => !time?.endsWith(":00"));
  return labels.map(
    ([day, time = ""], index) =>
      `${hasSeconds ? time : time.slice(0, 5)}\n${day === labels[index - 1]?.[0] ? "" : day}`,
  );
}

/** Return a range with a margin around these values. @param {(number | null)[]} values @returns {[number, number]} */
function rangeOf(values) {
  const shown = values.filter((value) => value != null);
  const [low, high] = shown.length ? [Math.min(...shown), Math.max(...shown)] : [0, 1];
  const margin = 0.12 * (high - low || Math.abs(high) || 1);
  return [low - margin, high + margin];
}

/** @param {uPlot} plot @param {PlotProps} props */
function zoomToSelection(plot, { onZoom }) {
  const { left, width } = plot.select;
  if (!width) return;
  plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  onZoom?.(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
}

/** @param {uPlot} plot @param {PlotProps} props */
function drawGuides(plot, { guides = [], alarms = [], spans = [], ranges = [] }) {
  const { ctx, bbox } = plot;
  const [right, bottom] = [bbox.left + bbox.width, bbox.top + bbox.height];
  /** @param {number} x */
  const across = (x) => plot.valToPos(x, "x", true);
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.lineWidth = devicePixelRatio;
  for (const [name, stretches] of Object.entries({ shade: spans, tunnel: ranges })) {
    ctx.fillStyle = colour(name);
    for (const [from, to] of stretches) ctx.fillRect(across(from), bbox.top, across(to) - across(from), bbox.height);
  }
  ctx.strokeStyle = colour("high");
  for (const x of alarms.map(across)) ctx.stroke(new Path2D(`M${x} ${bbox.top}V${bottom}`));
  ctx.setLineDash([6 * devicePixelRatio, 4 * devicePixelRatio]);
  for (const guide of guides) {
    if (guide.y == null) continue;
    ctx.strokeStyle = colour(guide.colour);
    ctx.stroke(new Path2D(`M${bbox.left} ${plot.valToPos(guide.y, "y", true)}H${right}`));
  }
  ctx.restore();
}
