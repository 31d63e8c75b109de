// Attempt history: every verdict, the commands with their heat, and the reviews at gates.

import { read } from "../api.js";
import { h, sized } from "../dom.js";
import { counted } from "../format.js";
import { badge, card, empty, heading, meta, pager, segments, time } from "../parts.js";
import { href } from "../route.js";
import { heat, reviewItem, storyLink, taskLink } from "../work.js";

const TITLE = "Attempt history";
const VERDICTS = { "": "All", success: "Success", retry: "Retry", escalate: "Escalate" };
const BARS = 16;

export default {
  title: TITLE,
  load: ({ place, filters }) => read("attempts", { ...place, ...filters }),
  draw: (data) => [
    heading(
      TITLE,
      "What was tried, and what the checks made of it.",
      segments("Verdict", "verdict", VERDICTS),
    ),
    data.total || data.commands.length || data.reviews.length
      ? history(data)
      : h("section.card", nothing()),
  ],
};

const nothing = () =>
  empty(
    "No attempts to show",
    "Each call of ",
    h("code", "reflexion_evaluate"),
    " adds one. Commands and gate reviews appear here too. ",
    h("a", { href: href("/reflections") }, "See the reflections"),
  );

const history = (data) =>
  h(
    "div.columns",
    card(counted(data.total, "attempt"), null, attempts(data), pager(data)),
    h(
      "div.stack",
      card("Commands", "Heat is how close a run is to done.", commands(data.commands)),
      card("Gate reviews", "Plans, judged before they ran.", reviews(data.reviews)),
    ),
  );

const attempts = (data) =>
  data.attempts.length ? h("ul.rows", data.attempts.map(row)) : nothing();

const row = ({ attempt, task, check, reflection }) =>
  h(
    "li.attempt",
    badge(attempt.verdict),
    h(
      "div",
      task && h("strong.clamp", taskLink(task)),
      h("p.clamp", attempt.tried),
      attempt.verdict !== "success" && h("p.clamp.muted", attempt.reason),
      meta(
        `attempt ${attempt.number}`,
        task?.role,
        time(attempt.createdAt),
        reflection && storyLink(reflection.id, "Reflection"),
      ),
    ),
    check && heat(check.heat),
  );

const commands = (list) =>
  list.length
    ? h("ul.rows", list.map(command))
    : empty("No commands", "Checks, hooks and ", h("code", "terminal_exec"), " record them.");

function command({ command, runs, scores, lastRunAt, heat: now }) {
  const recent = scores.slice(-BARS);
  const bars = recent.map((score) => sized(h("i"), score));
  return h(
    "li",
    h("div.spread", h("code.clamp", command), heat(now)),
    h(
      "div.spread",
      meta(counted(runs, "run"), time(lastRunAt)),
      h("span.spark", { role: "img", "aria-label": `Heat by run: ${recent.join(", ")}` }, bars),
    ),
  );
}

const reviews = (list) =>
  list.length
    ? h("ul.rows", list.map(reviewItem))
    : empty("No reviews", "Each call of ", h("code", "reflexion_review"), " adds one.");
