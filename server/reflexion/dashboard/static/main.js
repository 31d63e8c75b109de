// Shows the view that the address names, and keeps it current.

import { read } from "./api.js";
import { drawCharts } from "./charts.js";
import { byId, present } from "./dom.js";
import { ago } from "./format.js";
import { drawFrame, showProblem } from "./frame.js";
import { empty } from "./parts.js";
import { followLinks, reload, route } from "./route.js";
import attempts from "./tabs/attempts.js";
import patterns from "./tabs/patterns.js";
import reflections from "./tabs/reflections.js";
import story from "./tabs/story.js";
import success from "./tabs/success.js";
import task from "./tabs/task.js";
import welcome from "./tabs/welcome.js";
import { followTheme } from "./theme.js";

const TABS = { task, attempts, reflections, success, patterns };
const POLL_MS = 2000;

const main = byId("view");
let visits = 0;
let shownPath = null;

/** A view is `{title, load(route), draw(data, overview), isLive?(data)}`. */
async function locate() {
  const here = route();
  const overview = await read("overview", here.place);
  const tab = here.tab || (overview.hasTasks ? "task" : "reflections");
  const chosen = tab === "reflections" && here.id ? story : TABS[tab];
  const view = overview.isEmpty ? welcome : chosen;
  return { tab, view, overview };
}

const placeOf = ({ project }) => (project ? { project } : { scope: "all" });

async function visit() {
  const mine = ++visits;
  let drawn = null;
  let isLive = false;
  main.ariaBusy = "true";
  do {
    try {
      const { tab, view, overview } = await locate();
      if (mine !== visits) return;
      drawFrame(TABS, tab, overview);
      const data = await view.load({ ...route(), place: placeOf(overview) });
      if (mine !== visits) return;
      const state = JSON.stringify([overview, data]);
      if (state !== drawn) draw(view.title, view.draw(data, overview));
      drawn = state;
      isLive = view.isLive?.(data);
      showProblem(null);
    } catch (error) {
      if (mine !== visits) return;
      if (drawn) showProblem(error.message);
      else draw("Not available", empty("This cannot be shown", error.message));
    }
    main.ariaBusy = "false";
    await pause();
  } while (isLive && mine === visits);
}

/** Replaces the content, leaving the keyboard's focus and unfolded details as they were. */
function draw(title, content) {
  const isSameView = shownPath === location.pathname;
  const hadFocus = main.contains(document.activeElement);
  const focused = document.activeElement.id;
  const unfolded = [...main.querySelectorAll("details[open][id]")].map((each) => each.id);
  main.replaceChildren(...present([content]));
  for (const id of unfolded) byId(id)?.setAttribute("open", "");
  drawCharts(main);
  if (hadFocus) (byId(focused) ?? main).focus({ preventScroll: true });
  if (!isSameView || (hadFocus && !focused && route().filters.offset)) scrollTo(0, 0);
  shownPath = location.pathname;
  document.title = `${title} · Reflexion`;
}

async function pause() {
  do await new Promise((resume) => setTimeout(resume, POLL_MS));
  while (document.hidden);
}

setInterval(() => {
  for (const time of main.querySelectorAll("time")) time.textContent = ago(time.dateTime);
}, 30_000);
byId("skip").addEventListener("click", () => main.focus());
addEventListener("popstate", visit);
followLinks();
followTheme(reload);
visit();
