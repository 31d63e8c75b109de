// Success rate: the figures of `reflexion stats`, and how they move over time.

import { read } from "../api.js";
import { columns, lines, ranking } from "../charts.js";
import { h, sized } from "../dom.js";
import { NONE, compact, counted, day, number, percent, words } from "../format.js";
import { card, empty, heading, notes, segments, toneOf } from "../parts.js";

const TITLE = "Success rate";
const SPANS = { "7d": "7 days", "30d": "30 days", "90d": "90 days", "": "All time" };
const RANKED = 10;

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
      ? [tiles(stats), h("div.board", charts(stats))]
      : h("section.card", empty("Nothing happened in this span", "Choose a longer one.")),
  ],
};

function tiles(stats) {
  const { earlier, later } = stats.trend;
  const moved = (name, format, better) =>
    earlier && movement(earlier[name], later[name], format, better);
  return h(
    "div.tiles",
    tile(
      "Success rate",
      percent(stats.successRate),
      `of ${counted(stats.finishedTasks, "finished task")}`,
      moved("successRate", percent, +1),
    ),
    tile(
      "Repeat rate",
      stats.totalFailures ? percent(stats.repeatRate) : NONE,
      `of ${counted(stats.totalFailures, "failure")}`,
      moved("repeatRate", percent, -1),
    ),
    tile(
      "Attempts per success",
      number(stats.attemptsPerSuccess),
      "on average",
      moved("attemptsPerSuccess", number, -1),
    ),
    tile(
      "Reflections",
      number(stats.totalReflections),
      `${number(stats.byState.verified)} verified`,
      h("p.muted", `${counted(stats.pendingFailures, "failure")} pending`),
    ),
  );
}

const tile = (label, value, basis, footer) =>
  h("section.card.tile", h("h2", label), h("p", h("strong", value), h("span.muted", basis)), footer);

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

  const panels = [
    (stats.finishedTasks > 0 || stats.totalFailures > 0) &&
      wide(
        card(
          `Success and repeats, by ${by}`,
          "A repeat is a failure that already had a reflection.",
          lines(labels, [
            series("Success rate", "successRate", "good"),
            series("Repeat rate", "repeatRate", "warn"),
          ]),
        ),
      ),
    has(successes) &&
      card(
        "Attempts to success",
        "Tasks, by the attempt that succeeded.",
        columns(Object.keys(successes), [
          { label: "Tasks", values: Object.values(successes), tone: "good" },
        ]),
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
      "Failures, and the new lessons drawn.",
      columns(labels, [
        series("Failures", "failures", "faint"),
        series("New reflections", "reflections", "accent"),
      ]),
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
  return panels;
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
