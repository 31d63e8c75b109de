// Tasks, runs, reviews and buffers, which several tabs show.

import { h } from "./dom.js";
import { counted, duration, words } from "./format.js";
import { badge, folded, meta, output, projectOf, time } from "./parts.js";
import { href } from "./route.js";

const SIGNALS = {
  test_pass: ({ count }) => (count ? `${count} passed` : "tests passed"),
  test_fail: ({ count }) => `${count} failed`,
  lint_error: ({ count }) => counted(count, "finding"),
  build_success: () => "built",
  build_failure: () => "build failed",
  coverage_delta: ({ percent }) => `${percent}% covered`,
  perf_metric: ({ name, value, unit }) => `${name} ${value} ${unit ?? ""}`,
};

const DIFF_TONES = { "+": "good", "-": "bad" };

export const diff = (text) =>
  output(text.split("\n").map((line) => h(`span.${DIFF_TONES[line[0]] ?? "same"}`, line)));

export const heat = ({ score, tier }) =>
  h(
    `span.badge.heat.${tier}`,
    { title: "Heat, from 0 to 1" },
    `${words(tier)} ${score.toFixed(2)}`,
  );

/** With no `heat`, it is a run that got past a failure. */
export const runLine = ({ run, heat: score }) =>
  h(
    "div.run",
    h("code", run.command),
    meta(
      run.signals.map((signal) => SIGNALS[signal.type](signal)),
      run.timedOut ? "timed out" : `exit ${run.exitCode ?? "unknown"}`,
      duration(run.durationMs),
      score ? heat(score) : badge("passed", "good"),
    ),
  );

export const storyLink = (id, text) =>
  h("a.text", { href: href(`/reflections/${encodeURIComponent(id)}`) }, text);

export const taskLink = (task) => h("a.text", { href: href(`/task/${task.id}`) }, task.goal);

export const taskBadge = ({ status, phase }) =>
  phase === "interrupted" ? badge(phase, "warn") : badge(status);

/** A heal checks once before its first attempt, and that check has the number 0. */
export const attemptBadge = ({ number, verdict }) =>
  number ? badge(verdict) : badge("check", "plain", "First check");

export const taskList = (list) =>
  h(
    "ul.rows",
    list.map((task) =>
      h(
        "li",
        h("div.spread", h("span.clamp", taskLink(task)), taskBadge(task)),
        meta(projectOf(task), task.role, counted(task.attempts, "attempt"), time(task.createdAt)),
      ),
    ),
  );

export const buffer = (entries) =>
  h(
    "ol.buffer",
    entries.map((entry) => h("li", entry.split("\n").map(bufferLine))),
  );

function bufferLine(line) {
  const [, label, text] = line.match(/^(Attempt \d+|Failed|Why|Lesson|Next): (.*)/) ?? [];
  return label ? h("p", h("b", `${label}: `), text) : h("p", line);
}

export const reviewItem = ({ review, corrections }, task) =>
  h(
    "li",
    h("div.spread", h("strong", review.gate), badge(review.verdict)),
    task && h("p.clamp.muted", taskLink(task)),
    h("p.text", review.reasoning),
    corrections.map(({ priority, issue, recommendation, targetAgent }) =>
      h(
        "div.correction",
        meta(badge(priority, priority === "critical" ? "bad" : "plain"), targetAgent),
        h("p.text", issue),
        h("p.text.muted", recommendation),
      ),
    ),
    meta(projectOf(review), `round ${review.iteration}`, review.role, time(review.createdAt)),
    folded(`plan-${review.id}`, "The plan", output(review.plan)),
  );
