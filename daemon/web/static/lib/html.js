// The template tag that every component draws with. What is put into a template stays text.

import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);
