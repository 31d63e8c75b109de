// What surrounds every view: the tabs, the project switch and the banners.

import { byId, h } from "./dom.js";
import { options } from "./parts.js";
import { go, href, route } from "./route.js";

let drawn = null;

export function drawFrame(tabs, current, { projects, project, isSample }) {
  const state = JSON.stringify([current, projects, project, href("/")]);
  if (state === drawn) return;
  drawn = state;

  const focused = document.activeElement.id;
  const links = Object.entries(tabs).map(([name, { title }]) => {
    const marks = { id: `tab-${name}`, "aria-current": name === current && "page" };
    return h("a", { href: href(`/${name}`), ...marks }, title);
  });
  byId("tabs").replaceChildren(...links);
  links.find((link) => link.id === focused)?.focus();

  const choices = [["", "All projects"], ...projects.map((name) => [name, name])];
  byId("project").replaceChildren(...options(choices, project ?? ""));
  document.body.classList.toggle("all-projects", !project);
  byId("sample").hidden = !isSample;
}

export function showProblem(message) {
  byId("problem").textContent = message;
  byId("problem").hidden = !message;
}

byId("project").addEventListener("change", ({ target: { value } }) =>
  go(href(`/${route().tab}`, { project: value, scope: value ? null : "all" })),
);
