// Light or dark: as the computer prefers, until the user chooses.

import { useEffect, useState } from "preact/hooks";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const changes = new EventTarget();
let isPrinting = false;

function apply() {
  const chosen = localStorage.getItem("theme") ?? (prefersDark.matches ? "dark" : "light");
  document.documentElement.dataset.theme = isPrinting ? "light" : chosen;
  changes.dispatchEvent(new Event("change"));
}

const present = () => document.documentElement.dataset.theme ?? "light";

export function toggleTheme() {
  localStorage.setItem("theme", present() === "dark" ? "light" : "dark");
  apply();
}

/** Return the theme, and draw again when it changes. */
export function useTheme() {
  const [theme, setTheme] = useState(present);
  useEffect(() => {
    const follow = () => setTheme(present());
    changes.addEventListener("change", follow);
    return () => changes.removeEventListener("change", follow);
  }, []);
  return theme;
}

/** Return a colour of the style sheet, for drawing on a canvas. @param {string} name */
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

prefersDark.addEventListener("change", apply);
matchMedia("print").addEventListener("change", ({ matches }) => {
  isPrinting = matches;
  apply();
});
apply();
