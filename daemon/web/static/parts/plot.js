// A chart that fills its width. It reads out the mark that is nearest to the pointer, and opens it on a click.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { link } from "../lib/address.js";
import { html } from "../lib/html.js";
import { isDense, optionsFor } from "./plot-options.js";
import { useTheme } from "./theme.js";

/**
 * @typedef {object} Series
 * @property {string} label
 * @property {string} colour the name of one in the style sheet
 * @property {number[]} x in order, with none twice
 * @property {(number | null)[]} y where null breaks the line
 * @property {Look} [look] two edges in a row make a band
 *
 * @typedef {"line" | "thick" | "dashed" | "steps" | "edge" | "bars" | "dots" | "squares" | "floor"} Look
 * @typedef {{x: number, y: number | null, words: () => string, result?: number}} Mark With no `y`, it is on the floor.
 * @typedef {{label: string, y: number | null, colour: string}} Guide A level line.
 *
 * @typedef {object} PlotProps
 * @property {string} label
 * @property {Series[]} series
 * @property {number} height
 * @property {string} [xLabel] none makes it a time axis, in seconds
 * @property {[number, number]} [across] the range of x
 * @property {number} [ceiling] of y; what is above is drawn there
 * @property {Guide[]} [guides]
 * @property {number[]} [alarms] the x of each
 * @property {[number, number, ...unknown[]][]} [spans] to shade
 * @property {[number, number][]} [ranges] to shade in grey
 * @property {boolean} [isLogarithmic] of x
 * @property {Mark[]} [marks]
 * @property {string} [group] plots of one group share their cursor
 * @property {(from: number, to: number) => void} [onZoom]
 */

/** @param {PlotProps} props */
export function Plot(props) {
  const { label, series, height, ceiling = Infinity } = props;
  const holder = useRef(/** @type {HTMLDivElement | null} */ (null));
  const readout = useRef(/** @type {HTMLElement | null} */ (null));
  const plot = useRef(/** @type {uPlot | null} */ (null));
  const latest = useRef(props); // uPlot keeps its first options, so those look here
  latest.current = props;
  const layout = JSON.stringify([
    useTheme(),
    height,
    props.xLabel,
    props.isLogarithmic,
    series.map(({ label, colour, look }) => [label, colour, look]),
    series.map(isDense),
  ]);

  useLayoutEffect(() => {
    const element = /** @type {HTMLDivElement} */ (holder.current);
    const made = new uPlot(
      optionsFor(() => latest.current, element.clientWidth),
      [],
      element,
    );
    plot.current = made;
    followPointer(made, () => latest.current, /** @type {HTMLElement} */ (readout.current));
    const sizing = new ResizeObserver(
      () => made.width !== element.clientWidth && made.setSize({ width: element.clientWidth, height }),
    );
    sizing.observe(element);
    return () => {
      sizing.disconnect();
      made.destroy();
    };
  }, [layout]);

  useLayoutEffect(() => {
    /** @type {uPlot.AlignedData[]} */
    const tables = series.map(({ x, y }) => [x, y.map((value) => value && Math.min(value, ceiling))]);
    plot.current?.setData(uPlot.join(tables));
  }, [layout, series, ceiling, String(props.across), JSON.stringify(props.guides)]);

  return html`
    <figure class="plot">
      <figcaption><b>${label}</b><${Legend} ...${props} /></figcaption>
      <div ref=${holder} role="img" aria-label=${label}></div>
      <p class="readout" ref=${readout}></p>
    </figure>`;
}

/** A plot that a drag zooms into, whatever the address says. @param {PlotProps} props */
export function ZoomablePlot(props) {
  const [across, setAcross] = useState(/** @type {number[] | undefined} */ (undefined));
  return html`
    <${Plot} ...${props} across=${across} onZoom=${(/** @type {number[]} */ ...ends) => setAcross(ends)} />
    ${across && html`<div class="actions"><button onClick=${() => setAcross(undefined)}>Show it all</button></div>`}`;
}

/** Names what is drawn. Guides are named here too, where no data can hide them. @param {PlotProps} props */
function Legend({ series, guides = [], alarms = [] }) {
  const keys = [
    ...series.filter(({ y }) => y.some((value) => value != null)),
    ...guides.filter(({ y }) => y != null).map((guide) => ({ ...guide, look: "dashed" })),
    ...(alarms.length ? [{ label: "alarm raised", colour: "high", look: "upright" }] : []),
  ];
  const byLabel = new Map(keys.filter(({ label }) => label).map((key) => [key.label, key]));
  return [...byLabel.values()].map(
    ({ label, look, colour }) =>
      html`<span class="key ${look}" style=${{ "--key": `var(--${colour})` }}>${label}</span>`,
  );
}

/** @param {uPlot} plot @param {() => PlotProps} props @param {HTMLElement} readout */
function followPointer(plot, props, readout) {
  /** By where the pointer is, since a finger does not hover first. @param {MouseEvent} event */
  function nearest({ clientX, clientY }) {
    const { left, top, height } = plot.over.getBoundingClientRect();
    const { marks = [], ceiling = Infinity } = props();
    /** @param {Mark} mark */
    const distance = ({ x, y }) =>
      Math.hypot(
        left + plot.valToPos(x, "x") - clientX,
        top + (y == null ? height : plot.valToPos(Math.min(y, ceiling), "y")) - clientY,
      );
    const distances = marks.map(distance);
    return marks[distances.indexOf(Math.min(...distances))];
  }

  plot.over.addEventListener("mousemove", (event) => {
    readout.textContent = nearest(event)?.words() ?? "";
  });
  plot.over.addEventListener("mouseleave", () => readout.replaceChildren());
  plot.over.addEventListener("click", (event) => {
    const id = nearest(event)?.result; // uPlot keeps back the click that ends a drag
    if (id) location.hash = link("result", { id });
  });
}
