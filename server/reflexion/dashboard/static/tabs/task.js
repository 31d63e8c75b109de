// Current task: its criteria, its attempts as they happen, and what the next one will be told.

import { read } from "../api.js";
import { h } from "../dom.js";
import { counted, words } from "../format.js";
import { badge, card, empty, facts, heading, meta, time, toneOf } from "../parts.js";
import { buffer, reviewItem, runLine, storyLink, taskLink } from "../work.js";

const TITLE = "Current task";

export default {
  title: TITLE,
  load: ({ id, place }) => read("task", { ...place, id }),
  isLive: () => true,
  draw: (data) => [
    heading(
      data.task?.finishedAt ? "Finished task" : TITLE,
      "What an agent is working on, and how each attempt went.",
      h("span.live", "Live"),
    ),
    data.task ? work(data) : h("section.card", noTask()),
  ],
};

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
    h("div.stack", summary(data), card("Attempts", null, timeline(data))),
    h(
      "div.stack",
      data.buffer.length > 0 &&
        card("Buffer", "What the next attempt is told.", buffer(data.buffer)),
      data.subtasks.length > 0 && card("Sub-tasks", null, tasks(data.subtasks)),
      data.reviews.length > 0 &&
        card("Gate reviews", null, h("ul.rows", data.reviews.map(reviewItem))),
      data.runs.length > 0 &&
        card(
          "Latest commands",
          null,
          h(
            "ul.rows",
            data.runs.map((run) => h("li", runLine(run))),
          ),
        ),
      data.others.length > 0 && card("Other tasks", null, tasks(data.others)),
    ),
  );

const summary = ({ task, attempts, attemptsLeft }) =>
  h(
    "section.card.summary",
    meta(badge(task.status), task.role, `cycle ${task.cycle}`, time(task.createdAt)),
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
  const text = isOpen
    ? `Attempt ${task.attempts + 1} of ${task.attempts + left}`
    : `${words(task.status)} after ${counted(task.attempts, "attempt")}`;
  return h(
    "div.progress",
    h("strong", text),
    steps.map((tone) => h(`i.${tone}`)),
  );
}

function timeline({ task, attempts }) {
  const next = h(
    "li.accent",
    { "data-mark": task.attempts + 1 },
    h("p.muted", "Waiting for the agent to report this attempt…"),
  );
  return h("ol.timeline", task.status === "open" && next, attempts.toReversed().map(step));
}

const step = ({ attempt, check, reflection }) =>
  h(
    `li.${toneOf(attempt.verdict)}`,
    { "data-mark": attempt.number },
    h("div.spread", h("strong.text", attempt.tried), badge(attempt.verdict)),
    h("p.text.muted", attempt.reason),
    check && runLine(check),
    reflection && h("p.lesson", storyLink(reflection.id, reflection.lesson)),
    meta(time(attempt.createdAt)),
  );

const tasks = (list) =>
  h(
    "ul.rows",
    list.map((task) =>
      h(
        "li",
        h("div.spread", h("span.clamp", taskLink(task)), badge(task.status)),
        meta(task.role, counted(task.attempts, "attempt"), time(task.createdAt)),
      ),
    ),
  );
