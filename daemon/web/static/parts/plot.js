// A chart that fills its width. It reads out the mark that is nearest to the pointer, and opens it on a click.

import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { html } from "../lib/html.js";
import { optionsFor } from "./plot-options.js";
import { useTheme } from "./theme.js";

/**
 * @typedef {object} Series
 * @property {string} label
 * @property {string} colour the name of one in the style sheet
 * @property {number[]} x in order, with none twice
 * @property {(number | null)[]} y where null breaks the line
 * @property {"line" | "thick" | "dashed" | "steps" | "edge" | "bars" | "dots" | "squares" | "floor"} [look] two edges in a row make a band
 *
 * @typedef {{x: number, y: number | null, words: () => string, href?: string}} Mark One with no `y` is on the floor.
 * @typedef {[label: string, value: number | null, colour: string]} Guide
 *
 * @typedef {object} PlotProps
 * @property {string} label
 * @property {Series[]} series
 * @property {number} height
 * @property {string} [xLabel] none makes it a time axis, in seconds
 * @property {[number, number]} [across] the range of x
 * @property {number} [ceiling] of y; what is above is drawn there
 * @property {Guide[]} [guides]
 * @property {number[]} [moments] to draw a line at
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
  }, [layout, series, ceiling, String(props.across), String(props.guides)]);

  const named = series.filter((one) => one.label && one.y.some((value) => value != null));
  return html`
    <figure class="plot">
      <figcaption>
        <b>${label}</b>
        ${named.length > 1 && named.map((one) => html`<span class="key ${one.look}" style=${{ "--key": `var(--${one.colour})` }}>${one.label}</span>`)}
      </figcaption>
      <div ref=${holder} role="img" aria-label=${label}></div>
      <p class="readout" ref=${readout}></p>
    </figure>`;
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
    const href = nearest(event)?.href; // uPlot keeps back the click that ends a drag
    if (href) location.hash = href;
  });
}
