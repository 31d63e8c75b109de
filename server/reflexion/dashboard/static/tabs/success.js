// Success rate: the figures of `reflexion stats`, and how they move over time.

import { read } from "../api.js";
import { columns, lines, ranking } from "../charts.js";
import { h, present, sized } from "../dom.js";
import { compact, counted, day, number, percent, words } from "../format.js";
import { card, empty, heading, notes, segments, toneOf } from "../parts.js";

const TITLE = "Success rate";
const SPANS = { "7d": "7 days", "30d": "30 days", "90d": "90 days", "": "All time" };
const RANKED = 13; // Every root cause fits.
const TILES = 4;
const NO_TASKS =
  "No task has finished in this span, so there is no success rate. An agent opens a task with reflexion_start.";

export default {
  title: TITLE,
  load: ({ place, filters }) => read("success", { ...place, ...filters }),
  draw: (stats) => [
    heading(
      "Is the agent getting better?",
      "It is when more tasks succeed, in fewer attempts, and known failures stop coming back.",
      segments("Span", "since", SPANS),
      stats.trend && segments("Step", "by", { day: "Day", week: "Week" }, stats.trend.by),
    ),
    notes(stats.notes),
    stats.trend?.periods.length
      ? [
          tiles(stats),
          !stats.finishedTasks && h("p.note.accent", NO_TASKS),
          h("div.board", charts(stats)),
        ]
      : h("section.card", empty("Nothing happened in this span", "Choose a longer one.")),
  ],
};

/** A rate that has nothing to count yet gives its place to a figure that has. */
function tiles(stats) {
  const { earlier, later } = stats.trend;
  const moved = (name, format, better) =>
    earlier && movement(earlier[name], later[name], format, better);
  const roles = Object.keys(stats.byRole).length;
  const wins = stats.byOutcome.success ?? 0;
  const all = [
    stats.finishedTasks > 0 &&
      tile(
        "Success rate",
        percent(stats.successRate),
        `of ${counted(stats.finishedTasks, "finished task")}`,
        moved("successRate", percent, +1),
      ),
    stats.totalFailures > 0 &&
      tile(
        "Repeat rate",
        percent(stats.repeatRate),
        `of ${counted(stats.totalFailures, "failure")}`,
        moved("repeatRate", percent, -1),
      ),
    stats.attemptsPerSuccess != null &&
      tile(
        "Attempts per success",
        twoPlaces(stats.attemptsPerSuccess),
        "on average",
        moved("attemptsPerSuccess", twoPlaces, -1),
      ),
    tile(
      "Reflections",
      number(stats.totalReflections),
      `${number(stats.byState.verified)} verified`,
      stats.finishedTasks > 0 && h("p.muted", `mean confidence ${percent(stats.avgConfidence)}`),
    ),
    roles > 0 && [
      tile("Drawn from successes", percent(wins / stats.totalReflections), "of reflections"),
      tile("Mean confidence", percent(stats.avgConfidence), "of reflections"),
      tile("Roles", number(roles), "have drawn lessons"),
    ],
  ];
  return h("div.tiles", present(all).slice(0, TILES));
}

const twoPlaces = (value) => value.toFixed(2);

const tile = (label, value, basis, footer) =>
  h(
    "section.card.tile",
    h("h2", label),
    h("p", h("strong", value), h("span.muted", basis)),
    footer,
  );

/** From the first half of the span to the second. `better` is the sign of a welcome change. */
function movement(from, to, format, better) {
  if (from == null || to == null) return null;
  const sign = Math.sign(to - from);
  const [tone, verdict] = { 1: ["good", "better"], 0: ["plain", "level"], [-1]: ["bad", "worse"] }[
    sign * better
  ];
  return h(
    "p.muted",
    h(`span.badge.${tone}`, `${format(from)} → ${format(to)}`),
    ` ${verdict} in the later half`,
  );
}

function charts(stats) {
  const { by, periods } = stats.trend;
  const labels = periods.map((period) => day(period.start));
  const series = (label, name, tone) => ({ label, tone, values: periods.map((p) => p[name]) });
  const top = (counts) => Object.fromEntries(Object.entries(counts).slice(0, RANKED));
  const has = (counts) => Object.keys(counts).length > 0;
  const { tokens, successesByAttempts: successes } = stats;

  return [
    (stats.finishedTasks > 0 || stats.totalFailures > 0) &&
      wide(
        card(
          `Success and repeats, by ${by}`,
          "A repeat is a failure that already had a reflection.",
          lines(
            labels,
            present([
              stats.finishedTasks > 0 && series("Success rate", "successRate", "good"),
              stats.totalFailures > 0 && series("Repeat rate", "repeatRate", "amber"),
            ]),
          ),
        ),
      ),
    has(successes) &&
      card(
        "Attempts to success",
        "Tasks, by how many they took.",
        columns(
          Object.keys(successes).map((n) => counted(Number(n), "attempt")),
          [{ label: "Tasks", values: Object.values(successes), tone: "good" }],
        ),
      ),
    has(stats.byRootCause) &&
      card(
        "Root causes",
        "Reflections on failures.",
        ranking(top(stats.byRootCause), "Reflections", words),
      ),
    has(stats.byRole) &&
      card("Roles", "Who drew each lesson first.", ranking(top(stats.byRole), "Reflections")),
    card(
      `Learning, by ${by}`,
      "How many new lessons were drawn.",
      columns(
        labels,
        present([
          stats.totalFailures > 0 && series("Failures", "failures", "faint"),
          series("New reflections", "reflections", "accent"),
        ]),
      ),
    ),
    tokens.calls > 0 &&
      card(
        "Tokens",
        `${compact(tokens.input + tokens.output)} in ${counted(tokens.calls, "call")}. ` +
          `Today: ${tokens.callsToday} of ${counted(tokens.dailyCalls, "call")}.`,
        columns(
          labels,
          [series("Input", "inputTokens", "accent"), series("Output", "outputTokens", "faint")],
          { stacked: true },
        ),
      ),
    stats.totalReflections > 0 && wide(topLessons(stats)),
  ];
}

function wide(panel) {
  panel.classList.add("wide");
  return panel;
}

function topLessons({ topLessons, byState, totalReflections }) {
  const states = Object.entries(byState).filter(([, count]) => count);
  return card(
    "Top lessons",
    "Those drawn most often.",
    h(
      "ol.ranked",
      topLessons.map((lesson) => h("li", h("span.clamp", lesson))),
    ),
    h("h3.states", "All reflections, by state"),
    h(
      "div.split",
      states.map(([state, count]) => sized(h(`i.${toneOf(state)}`), count / totalReflections)),
    ),
    h(
      "div.legend",
      states.map(([state, count]) => h(`span.${toneOf(state)}`, `${number(count)} ${state}`)),
    ),
  );
}
