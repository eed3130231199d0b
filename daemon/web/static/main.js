// The shell around every screen, and the poll that tells them all how things stand.

import { render } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { useAddress } from "./lib/address.js";
import { useView } from "./lib/api.js";
import { clock, ZONE } from "./lib/format.js";
import { html } from "./lib/html.js";
import { PresentContext, sounding, usePresent } from "./lib/live.js";
import { AlarmBanner, OfflineBanner } from "./parts/banners.js";
import { logIn, needsLogin } from "./parts/commands.js";
import { Empty, Waiting } from "./parts/layout.js";
import { Header } from "./screens/header.js";
import { screenCalled } from "./screens/index.js";

/** @import { Live } from "./lib/types.js" */

const POLL_MS = 1000;

function App() {
  /** @type {{view?: Live, error?: Error}} */
  const { view, error } = useView("live", {}, POLL_MS);
  const last = useRef(/** @type {{live: Live, heard: number} | null} */ (null));
  if (view?.running && view !== last.current?.live) last.current = { live: view, heard: Date.now() };

  if (needsLogin(error)) return html`<${LockedOut} />`;
  if (!last.current) return html`<main><h1>titerwatch</h1><${Waiting} error=${error} /></main>`;
  const { live, heard } = last.current;
  const present = { ...live, now: live.now + (Date.now() - heard) * 1000, isOffline: Boolean(error) || view !== live };
  return html`<${PresentContext.Provider} value=${present}><${Shell} lastContact=${live.now} /><//>`;
}

const LockedOut = () => html`
  <main>
    <h1>titerwatch</h1>
    <${Empty} title="Not live: log in to see this line"><button class="primary" onClick=${logIn}>Log in</button><//>
  </main>`;

/** @param {{lastContact: number}} props */
function Shell({ lastContact }) {
  const present = usePresent();
  const { screen, query } = useAddress();
  const { title, under = screen } = screenCalled(screen);
  useTitle(title);
  return html`
    <${Header} screen=${under} />
    <div class="banners" role="region" aria-label="Alarm banner">
      ${present.isOffline && html`<${OfflineBanner} lastContact=${lastContact} />`}
      <${AlarmBanner} />
    </div>
    <${Main} screen=${screen} query=${query} />
    <footer>${present.isOffline ? "Not live" : `Live at ${clock(present.now)}`}. Times are in ${ZONE}.</footer>`;
}

/** Have the browser's tab say what matters while it is hidden. @param {string} title */
function useTitle(title) {
  const present = usePresent();
  const count = sounding(present).length;
  const state = present.isOffline ? "NOT LIVE " : count ? `(${count}) ` : "";
  useEffect(() => {
    document.title = `${state}${title} – ${present.title}`;
  });
}

/**
 * A screen that breaks says so, and leaves the banners live.
 * @param {{screen: string, query: URLSearchParams}} props
 */
function Main({ screen, query }) {
  const { Screen, title } = screenCalled(screen);
  const [fault, retry] = useErrorBoundary((error) => console.error(error));
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  const before = useRef(screen);
  useEffect(() => {
    if (before.current === screen) return;
    before.current = screen;
    retry();
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true }); // the link that led here is gone, and the keyboard's place with it
  }, [screen]);
  const broken = html`<${Waiting} error=${{ message: "this screen could not be drawn" }} retry=${retry} />`;
  return html`
    <main ref=${main} tabindex="-1" aria-label=${title}>${fault ? broken : html`<${Screen} query=${query} />`}</main>`;
}

render(html`<${App} />`, document.body);
