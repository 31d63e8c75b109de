// Shows the view that the address names, and keeps it current.

import { read } from "./api.js";
import { drawCharts } from "./charts.js";
import { ignoreRepeats } from "./dialogs.js";
import { byId, present } from "./dom.js";
import { ago } from "./format.js";
import { drawFrame, showProblem } from "./frame.js";
import { empty } from "./parts.js";
import { followLinks, reload, route } from "./route.js";
import { keepingSelection } from "./selection.js";
import advice from "./tabs/advice.js";
import attempts from "./tabs/attempts.js";
import patterns from "./tabs/patterns.js";
import reflections from "./tabs/reflections.js";
import story from "./tabs/story.js";
import success from "./tabs/success.js";
import task from "./tabs/task.js";
import welcome from "./tabs/welcome.js";
import { followTheme } from "./theme.js";

const TABS = { success, task, attempts, reflections, patterns };
/** What a tab shows when the address names one record or figure. */
const DETAILS = { reflections: story, success: advice };
const POLL_MS = 2000;
/** A large store is read less often, so that an open page takes at most this share of a core. */
const BUSY_SHARE = 0.1;

const main = byId("view");
let visits = 0;
let drawnAddress = null;

/** A view is `{title, load(route), draw(data, overview)}`. */
async function locate() {
  const here = route();
  const overview = await read("overview", here.place);
  const tab = here.tab || "success";
  const chosen = (here.id && DETAILS[tab]) || TABS[tab];
  const view = overview.isEmpty ? welcome : chosen;
  return { tab, view, overview };
}

const placeOf = ({ project }) => (project ? { project } : { scope: "all" });

/** Resolves once the view is drawn, and keeps it current until the next visit. */
async function visit(arrive) {
  const mine = ++visits;
  let drawn = null;

  async function refresh() {
    const began = performance.now();
    try {
      const { tab, view, overview } = await locate();
      if (mine !== visits) return;
      drawFrame(TABS, tab, overview);
      const data = await view.load({ ...route(), place: placeOf(overview) });
      if (mine !== visits) return;
      const state = JSON.stringify([overview, data]);
      if (!drawn || (state !== drawn && !isInUse())) {
        draw(view.title, view.draw(data, overview));
        drawn = state;
      }
      showProblem(null);
    } catch (error) {
      if (mine !== visits) return;
      if (!drawn) return draw("Not available", empty("This cannot be shown", error.message));
      showProblem(error.message);
    }
    const rest = Math.max(POLL_MS, (performance.now() - began) / BUSY_SHARE);
    pause(Math.min(rest, 5 * POLL_MS)).then(() => mine === visits && refresh());
  }

  main.ariaBusy = "true";
  await refresh();
  if (mine !== visits) return;
  main.ariaBusy = "false";
  arrive();
}

/** Nothing is drawn anew under a pointer that is pressed, or that aims at a row's button. */
const isInUse = () => main.matches(":active") || main.querySelector(".rows button:hover");

/** Replaces the content, leaving the focus, unfolded details and typed text as they were. */
function draw(title, content) {
  const hadFocus = main.contains(document.activeElement);
  const focused = document.activeElement.id;
  const unfolded = [...main.querySelectorAll("details[open][id]")].map((each) => each.id);
  const typed = drawnAddress === location.href ? main.querySelectorAll("textarea[id]") : [];
  keepingSelection(main, () => {
    main.replaceChildren(...present([content]));
    for (const id of unfolded) byId(id)?.setAttribute("open", "");
  });
  for (const box of typed) byId(box.id)?.replaceWith(box);
  drawCharts(main);
  if (hadFocus) (byId(focused) ?? main).focus({ preventScroll: true });
  drawnAddress = location.href;
  document.title = `${title} · Reflexion`;
}

async function pause(ms) {
  do await new Promise((resume) => setTimeout(resume, ms));
  while (document.hidden);
}

setInterval(() => {
  for (const time of main.querySelectorAll("time")) time.textContent = ago(time.dateTime);
}, 30_000);
byId("skip").addEventListener("click", () => main.focus());
ignoreRepeats();
followTheme(reload);
followLinks(visit);
