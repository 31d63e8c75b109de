// Light or dark: the system's choice, until the button is pressed.

import { byId } from "./dom.js";

const SYSTEM = matchMedia("(prefers-color-scheme: dark)");

const chosen = () => localStorage.getItem("theme") ?? (SYSTEM.matches ? "dark" : "light");

export function followTheme(onChange) {
  const apply = () => (document.documentElement.style.colorScheme = chosen());
  apply();
  SYSTEM.addEventListener("change", () => {
    apply();
    onChange();
  });
  byId("theme").addEventListener("click", () => {
    localStorage.setItem("theme", chosen() === "dark" ? "light" : "dark");
    apply();
    onChange();
  });
}

/** One of the style sheet's colours, in a form that a canvas takes. */
export function colour(name, opacity = 1) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const [red, green, blue] = getComputedStyle(probe).color.match(/[\d.]+/g);
  probe.remove();
  return `rgba(${red}, ${green}, ${blue}, ${opacity})`;
}
