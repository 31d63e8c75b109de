// Current task: its criteria, its attempts as they happen, and what the next one will be told.

import { read } from "../api.js";
import { h } from "../dom.js";
import { counted, words } from "../format.js";
import { card, empty, facts, heading, meta, more, projectOf, time, toneOf } from "../parts.js";
import { href } from "../route.js";
import {
  attemptBadge,
  buffer,
  diff,
  reviewItem,
  runLine,
  storyLink,
  taskBadge,
  taskList,
} from "../work.js";

const TITLE = "Current task";
const PHASES = {
  checking: "Running the check…",
  reflecting: "Reflecting on the failure…",
  fixing: "The fixer is at work…",
};

/** The task on the page, and the address at which it was shown. */
let followed = null;

/** Whether the page stays with its task, though another was attempted later. */
function stays(shown, other) {
  if (shown.finishedAt) return !followed.finishedAt || other.createdAt < shown.finishedAt;
  // A healer that is at work takes the place of a task that an agent may have left.
  return shown.phase || !other.phase;
}

export default {
  title: TITLE,
  async load({ id, place }) {
    const data = await read("task", { ...place, id });
    if (id || !data.task) return data;
    const isWatched = followed?.address === location.href && document.querySelector(".summary");
    const again = isWatched && followed.id !== data.task.id;
    // It may have been forgotten meanwhile.
    const same = again && (await read("task", { ...place, id: followed.id }).catch(() => null));
    const shown = same && stays(same.task, data.task) ? same : data;
    followed = { ...shown.task, address: location.href };
    return shown;
  },
  draw: (data) => [
    heading(
      data.task?.finishedAt ? "Finished task" : TITLE,
      "What an agent is working on, and how each attempt went.",
      h("span.live", "Live"),
    ),
    data.underWay.some((task) => task.id !== data.task.id) && underWay(data),
    data.task ? work(data) : h("section.card", noTask()),
  ],
};

const underWay = ({ task: shown, underWay }) =>
  h(
    "nav.under-way",
    { "aria-label": "Under way" },
    underWay.map(({ id, goal, phase, attempts, project }) =>
      h(
        "a.card",
        { id: `to-${id}`, href: href(`/task/${id}`), "aria-current": id === shown.id && "true" },
        h("strong.clamp", goal),
        h("span.muted", PHASES[phase] ?? `Open, after ${counted(attempts, "attempt")}`),
        meta(projectOf({ project })),
      ),
    ),
  );

const noTask = () =>
  empty(
    "No task has been started",
    "A task states its success criteria before its first attempt. An agent opens one with ",
    h("code", "reflexion_start"),
    ", and so does ",
    h("code", "reflexion heal"),
    ".",
  );

const work = (data) =>
  h(
    "div.columns",
    h(
      "div.stack",
      summary(data),
      (data.attempts.length > 0 || data.task.status === "open") &&
        card("Attempts", null, timeline(data)),
    ),
    h(
      "div.stack",
      data.buffer.length > 0 &&
        card("Buffer", "What the next attempt is told.", buffer(data.buffer)),
      data.subtasks.length > 0 && card("Sub-tasks", null, taskList(data.subtasks)),
      data.reviews.length > 0 && gates(data),
      data.runs.length > 0 &&
        card(
          "Latest commands",
          null,
          h(
            "ul.rows",
            data.runs.map((run) => h("li", runLine(run))),
          ),
        ),
      data.others.length > 0 &&
        card(
          "Other tasks",
          null,
          taskList(data.others),
          h("a.more", { href: href("/attempts", { shelf: "tasks" }) }, "All tasks →"),
        ),
    ),
  );

const gates = ({ task, reviews, totalReviews }) =>
  card(
    "Gate reviews",
    null,
    h(
      "ul.rows",
      reviews.map((each) => reviewItem(each)),
    ),
    more(
      reviews.length,
      totalReviews,
      "reviews",
      href("/attempts", { shelf: "reviews", taskId: task.id }),
    ),
  );

const summary = ({ task, attempts, attemptsLeft }) =>
  h(
    "section.card.summary",
    meta(taskBadge(task), projectOf(task), task.role, `cycle ${task.cycle}`, time(task.createdAt)),
    h("h2.goal.text", task.goal),
    facts({
      "Done when": task.successCriteria,
      "Checked by": task.command ? h("code", task.command) : "The agent's own word",
      "Ways on": task.status === "escalated" && task.options.map(words).join(", "),
    }),
    progress(task, attempts, attemptsLeft),
  );

function progress(task, attempts, left) {
  const isOpen = task.status === "open";
  const made = attempts.filter(({ attempt }) => attempt.number > 0);
  const coming = Array.from({ length: isOpen ? left : 0 }, (_, n) => (n ? "plain" : "accent"));
  const steps = [...made.map(({ attempt }) => toneOf(attempt.verdict)), ...coming];
  const ending = task.phase === "interrupted" ? task.phase : task.status;
  const text = isOpen
    ? `Attempt ${task.attempts + 1} of ${task.attempts + left}`
    : `${words(ending)} after ${counted(task.attempts, "attempt")}`;
  return h(
    "div.progress",
    h("strong", text),
    steps.map((tone) => h(`i.${tone}`)),
  );
}

function timeline({ task, attempts }) {
  const next = h(
    "li.accent",
    { "data-mark": task.phase && !attempts.length ? "•" : task.attempts + 1 },
    h("p.muted", PHASES[task.phase] ?? "Waiting for the agent to report this attempt…"),
  );
  return h("ol.timeline", task.status === "open" && next, attempts.toReversed().map(step));
}

function step({ attempt, check, reflection }) {
  const [tried, changes] = attempt.tried.split(/\n(--- .*)/s);
  return h(
    `li.${attempt.number ? toneOf(attempt.verdict) : "plain"}`,
    { "data-mark": attempt.number || "•" },
    h("div.spread", h("strong.text", tried), attemptBadge(attempt)),
    changes && diff(changes),
    h("p.text.muted", attempt.reason),
    check && runLine(check),
    reflection && h("p.lesson", storyLink(reflection.id, reflection.lesson)),
    meta(time(attempt.createdAt)),
  );
}
