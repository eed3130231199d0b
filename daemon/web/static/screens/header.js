// The site's title, the way to each screen, and who is logged in. On a phone, they fold into a menu.

import { useState } from "preact/hooks";
import { link } from "../lib/address.js";
import { html } from "../lib/html.js";
import { usePresent } from "../lib/live.js";
import { logIn, logOut } from "../parts/commands.js";
import { Action } from "../parts/layout.js";
import { toggleTheme, useTheme } from "../parts/theme.js";
import { setBatch } from "./batch-forms.js";
import { offeredScreens } from "./index.js";

/** @param {{screen: string}} props */
export function Header({ screen }) {
  const present = usePresent();
  const { title, user, role } = present;
  const theme = useTheme();
  const [isOpen, setOpen] = useState(false);
  const links = offeredScreens(present).map(
    ([name, { title }]) => html`<a href=${link(name)} aria-current=${name === screen && "page"}>${title}</a>`,
  );
  return html`
    <header class=${isOpen ? "open" : ""}>
      <h1>${title}</h1>
      <button class="menu" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>Menu</button>
      <nav aria-label="Screens" onClick=${() => setOpen(false)}>${links}</nav>
      <div class="actions">
        <${Action} needs="operator" onClick=${() => setBatch(present)}>Set batch<//>
        <button onClick=${toggleTheme}>${theme === "dark" ? "Light" : "Dark"}</button>
        <button title=${role} onClick=${user ? logOut : logIn}>${user ? `Log out ${user}` : "Log in"}</button>
      </div>
    </header>`;
}
