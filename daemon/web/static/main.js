// The shell around every screen: the header, the banners, and the poll that tells them how things stand.

import { render } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { link, useAddress } from "./lib/address.js";
import { useView } from "./lib/api.js";
import { clock, ZONE } from "./lib/format.js";
import { html } from "./lib/html.js";
import { mayTry, PresentContext, sounding, usePresent } from "./lib/live.js";
import { AlarmBanner, OfflineBanner } from "./parts/banners.js";
import { logIn, logOut, needsLogin } from "./parts/commands.js";
import { Empty, Waiting } from "./parts/layout.js";
import { toggleTheme, useTheme } from "./parts/theme.js";
import { setBatch } from "./screens/batch-forms.js";
import { SCREENS } from "./screens/index.js";

/** @import { Live } from "./lib/types.js" */

const POLL_MS = 1000;

function App() {
  /** @type {{view?: Live, error?: Error}} */
  const { view, error } = useView("live", {}, POLL_MS);
  const last = useRef(/** @type {{live: Live, heard: number} | null} */ (null));
  if (view?.running && view !== last.current?.live) last.current = { live: view, heard: Date.now() };

  if (needsLogin(error)) {
    return html`<main><h1>titerwatch</h1><${Empty} title="Not live: log in to see this line"><button class="primary" onClick=${logIn}>Log in</button><//></main>`;
  }
  if (!last.current) return html`<main><h1>titerwatch</h1><${Waiting} error=${error} /></main>`;
  const { live, heard } = last.current;
  const present = { ...live, now: live.now + (Date.now() - heard) * 1000, isOffline: Boolean(error) || view !== live };
  return html`<${PresentContext.Provider} value=${present}><${Shell} lastContact=${live.now} /><//>`;
}

/** @param {{lastContact: number}} props */
function Shell({ lastContact }) {
  const present = usePresent();
  const { screen, query } = useAddress();
  const shown = SCREENS[screen] ?? SCREENS[""];
  const count = sounding(present).length;
  useEffect(() => {
    document.title = `${present.isOffline ? "NOT LIVE " : count ? `(${count}) ` : ""}${shown?.title} – ${present.title}`;
  });
  return html`
    <${Header} screen=${shown?.under ?? screen} />
    <div class="banners" role="region" aria-label="Alarm banner">
      ${present.isOffline && html`<${OfflineBanner} lastContact=${lastContact} />`}
      <${AlarmBanner} />
    </div>
    <main><${shown?.Screen} query=${query} /></main>
    <footer>${present.isOffline ? "Not live" : `Live at ${clock(present.now)}`}. Times are in ${ZONE}.</footer>`;
}

/** @param {{screen: string}} props */
function Header({ screen }) {
  const present = usePresent();
  const theme = useTheme();
  const offered = Object.entries(SCREENS).filter(
    ([, { under, isOffered }]) => under === undefined && (isOffered?.(present) ?? true),
  );
  return html`
    <header>
      <h1>${present.title}</h1>
      <nav aria-label="Screens">
        ${offered.map(([name, { title }]) => html`<a href=${link(name)} aria-current=${name === screen ? "page" : undefined}>${title}</a>`)}
      </nav>
      <div class="actions">
        ${mayTry(present, "operator") && html`<button onClick=${() => setBatch(present)}>Set batch</button>`}
        <button onClick=${toggleTheme}>${theme === "dark" ? "Light" : "Dark"}</button>
        <button onClick=${present.user ? logOut : logIn}>${present.user ? `Log out ${present.user} (${present.role})` : "Log in"}</button>
      </div>
    </header>`;
}

render(html`<${App} />`, document.body);
