// A heat map of the last plate. Each well opens its spectrum.

import { element } from "./dom.js";
import { number } from "./format.js";

const rowOf = (well) => (well.length - 3) * 26 + well.charCodeAt(well.length - 3) - 65;

export function showPlate(target, every) {
  const padded = every.map(([well, ...rest]) => [(well ?? "").toUpperCase().replace(/(?<=[A-Z])\d$/, "0$&"), ...rest]);
  const wells = padded.filter(([well]) => /^[A-Z]{1,2}\d\d$/.test(well));
  const key = String(wells.map(([, id]) => id));
  if (key === target.dataset.key) return;
  target.dataset.key = key;
  if (!wells.length) return target.replaceChildren();
  const values = wells.filter(([, , , quality]) => quality !== "bad").map(([, , value]) => value);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const columns = [12, 24, 48, 99].find((size) => wells.every(([well]) => well.slice(-2) <= size && rowOf(well) < (size * 2) / 3));
  const cells = Array.from({ length: (columns * columns * 2) / 3 }, () => element("span", ""));
  for (const [well, id, value, quality, role] of wells) {
    const cell = (cells[rowOf(well) * columns + (well.slice(-2) - 1)] = element("button", `well ${quality}`, role === "sample" ? "" : role[0]));
    cell.title = `${well}, ${role}: ${quality === "bad" ? "bad" : number(value)}`;
    cell.dataset.result = id;
    if (quality !== "bad") cell.style.background = `hsl(212 70% ${85 - (55 * (value - least)) / (most - least || 1)}%)`;
  }
  const grid = element("div", "wells", ...cells);
  grid.style.gridTemplateColumns = `repeat(${columns}, 1fr)`;
  target.replaceChildren(grid, element("small", "", values.length ? `Last plate: pale ${number(least)}, dark ${number(most)}` : "Last plate"));
}
