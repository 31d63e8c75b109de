// Attempt history: every verdict, the commands with their heat, and the reviews at gates.

import { read } from "../api.js";
import { h, sized } from "../dom.js";
import { counted, exactly, words } from "../format.js";
import {
  card,
  empty,
  filter,
  folded,
  heading,
  meta,
  more,
  pager,
  projectOf,
  segments,
  shelves,
  time,
} from "../parts.js";
import { href, refined, route } from "../route.js";
import { attemptBadge, heat, reviewItem, storyLink, taskLink, taskList } from "../work.js";

const TITLE = "Attempt history";
const SHELVES = { "": "Attempts", tasks: "Tasks", reviews: "Reviews" };
const VERDICTS = {
  "": "All",
  success: "Success",
  failed: "Failed",
  retry: "Retry",
  escalate: "Escalate",
};
const COMMANDS = 6;
const GOAL_CHARS = 80;
const BARS = 16;

export default {
  title: TITLE,
  load: ({ place, filters: { shelf, ...filters } }) =>
    read(shelf in SHELVES ? shelf : "attempts", { ...place, ...filters }),
  draw: (data, overview) => [
    heading(TITLE, "What was tried, and what the checks made of it.", shelves(SHELVES)),
    ({ tasks: taskShelf, reviews: reviewShelf }[route().filters.shelf] ?? history)(data, overview),
  ],
};

const taskShelf = (data) =>
  card(counted(data.total, "task"), "Newest first.", taskList(data.tasks), pager(data));

const reviewShelf = (data) =>
  card(
    counted(data.total, "gate review"),
    data.task ? ["Of ", taskLink(data.task)] : "Plans, judged before they ran.",
    reviews(data.reviews),
    pager(data),
  );

function history(data, overview) {
  const { taskId } = route().filters;
  const tried = card(counted(data.total, "verdict"), null, attempts(data), pager(data));
  const ran = card("Commands", "Heat is how close a run is to done.", commands(data.commands));
  const everyReview = href("/attempts", { shelf: "reviews", taskId });
  const judged =
    data.reviews.length > 0 &&
    card(
      "Gate reviews",
      "Plans, judged before they ran.",
      reviews(data.reviews),
      more(data.reviews.length, data.totalReviews, "reviews", everyReview),
    );
  // With hooks alone there are commands, but no tasks.
  if (!data.tasks.length) return h("div.columns", ran, h("div.stack", tried, judged));
  const tasks = data.tasks.map((task) => [task.id, taskLabel(task, overview)]);
  return [
    h("div.search", segments("Verdict", "verdict", VERDICTS), filter("taskId", "Task", tasks)),
    data.error != null &&
      h(
        "div.note.accent.spread",
        h("span.clamp", "Only those that ended in ", h("code", data.error)),
        h("a.more", { href: refined({ failureId: null }) }, "Any failure"),
      ),
    h("div.columns", tried, h("div.stack", ran, judged)),
  ];
}

/** Heals of one check share their goal, so the time comes first. */
const taskLabel = ({ createdAt, status, project, goal }, overview) =>
  [exactly(createdAt), words(status), !overview.project && project, goal.slice(0, GOAL_CHARS)]
    .filter(Boolean)
    .join(" · ");

function attempts(data) {
  if (data.attempts.length) return h("ul.rows", data.attempts.map(row));
  if (data.tasks.length) return empty("No attempts to show", "Try fewer filters.");
  return empty(
    "No attempts to show",
    "Each round of ",
    h("code", "reflexion heal"),
    " adds one, as does each call of ",
    h("code", "reflexion_evaluate"),
    ". ",
    h("a", { href: href("/reflections") }, "See what has been learned"),
  );
}

const only = (text, filters) => h("a", { href: href("/attempts", filters) }, text);

const row = ({ attempt, task, check, reflection }) =>
  h(
    "li.attempt",
    attemptBadge(attempt),
    h(
      "div",
      task && h("strong.clamp", taskLink(task)),
      h("p.clamp", attempt.tried),
      attempt.verdict !== "success" && h("p.clamp.muted", attempt.reason),
      meta(
        projectOf(attempt),
        attempt.number > 0 && `attempt ${attempt.number}`,
        task?.role,
        time(attempt.createdAt),
        reflection && storyLink(reflection.id, "Reflection"),
        only("Same task", { taskId: attempt.taskId }),
        attempt.failureId && only("Same failure", { failureId: attempt.failureId }),
      ),
    ),
    check && heat(check.heat),
  );

const commands = (list) =>
  list.length
    ? [
        h("ul.rows", list.slice(0, COMMANDS).map(command)),
        list.length > COMMANDS &&
          folded(
            "commands",
            `${list.length - COMMANDS} more`,
            h("ul.rows", list.slice(COMMANDS).map(command)),
          ),
      ]
    : empty("No commands", "Checks, hooks and ", h("code", "terminal_exec"), " record them.");

function command({ command, project, runs, scores, lastRunAt, heat: now }) {
  const recent = scores.slice(-BARS);
  const bars = recent.map((score) => sized(h("i"), score));
  return h(
    "li",
    h("div.spread", h("code.clamp", command), heat(now)),
    h(
      "div.spread",
      meta(projectOf({ project }), counted(runs, "run"), time(lastRunAt)),
      h("span.spark", { role: "img", "aria-label": `Heat by run: ${recent.join(", ")}` }, bars),
    ),
  );
}

const reviews = (list) =>
  list.length
    ? h(
        "ul.rows",
        list.map((each) => reviewItem(each, each.task)),
      )
    : empty("No reviews", "Each call of ", h("code", "reflexion_review"), " adds one.");
