// Copies the page's libraries from node_modules into the package, since plants have no internet.

import { copyFileSync } from "node:fs";

const FILES = {
  "preact.js": "preact/dist/preact.mjs",
  "hooks.js": "preact/hooks/dist/hooks.mjs",
  "preact.LICENSE": "preact/LICENSE",
  "htm.js": "htm/dist/htm.module.js",
  "htm.LICENSE": "htm/LICENSE",
  "uPlot.js": "uplot/dist/uPlot.esm.js",
  "uPlot.min.css": "uplot/dist/uPlot.min.css",
  "uPlot.LICENSE": "uplot/LICENSE",
};

for (const [name, source] of Object.entries(FILES)) {
  copyFileSync(`node_modules/${source}`, `daemon/web/static/vendor/${name}`);
}
