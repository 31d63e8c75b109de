// Success rate: what advice saved and cost, and the other figures of `reflexion stats` over time.

import { read } from "../api.js";
import { columns, lines, ranking } from "../charts.js";
import { h, present, sized } from "../dom.js";
import { compact, counted, day, number, percent, words } from "../format.js";
import { card, empty, heading, notes, segments, toneOf } from "../parts.js";
import { href, route } from "../route.js";
import { SPANS } from "./advice.js";
import { attention, causeRow } from "./attention.js";

const TITLE = "Success rate";
/** A smaller movement is taken for chance. */
const LEVEL = 0.025;
const RANKED = 13; // Every root cause fits.

export default {
  title: TITLE,
  async load({ place, filters }) {
    const calls = present(["causes", !place.project && "projects", "success"]);
    const parts = await Promise.all(calls.map((name) => read(name, { ...place, ...filters })));
    return Object.assign(...parts); // The last one's `notes` are the page's.
  },
  draw: (stats, overview) => [
    heading(
      "What Reflexion did for you",
      "The advice that agents were given, whether it helped, and what it cost.",
      segments("Span", "since", SPANS),
      segments("Step", "by", { day: "Day", week: "Week" }, { current: stats.trend.by }),
    ),
    notes(stats.notes),
    attention(stats, overview),
    stats.trend.periods.length
      ? [
          h("div.tiles", savings(stats)),
          !stats.project && byProject(stats),
          h("div.board", stats.causes.length > 0 && wide(costliest(stats)), adviceChart(stats)),
          // With hooks alone there may be none of these, and nothing below has anything to count.
          stats.finishedTasks + stats.totalReflections + stats.costlyRepeatRate > 0 && [
            h("h2.section", "Is the agent getting better?"),
            h("div.tiles", rates(stats)),
            h("div.board", charts(stats)),
          ],
          h("a.more", { href: href("/reflections") }, "The fixes, lessons and failures →"),
        ]
      : h("section.card", nothing()),
  ],
};

const nothing = () =>
  empty(
    "Nothing happened in this span",
    "Choose a longer one, or ",
    h("a", { href: href("/reflections") }, "see what has been learned"),
    ".",
  );

/** The address of the records that a figure counts, over the same span. */
const behind = (figure, place) =>
  href(`/success/${figure}`, { since: route().filters.since, ...place });

function savings({ advice, rules }) {
  const { shown, helped, commandsSaved, briefings, characters } = advice;
  const remark = (text) => h("p.muted", text);
  const plural = (count, noun) => (Math.abs(count) === 1 ? noun : `${noun}s`);
  return [
    tile(
      ["Advised", behind("advised")],
      number(shown),
      plural(shown, "failure"),
      remark(shown ? "given a lesson or a fix" : "Advice comes when a cause returns."),
    ),
    tile(
      ["Helped", behind("helped")],
      number(helped),
      `of ${number(shown)}`,
      remark("applied it, and got past"),
    ),
    tile(
      ["Saved", behind("saved")],
      number(commandsSaved),
      plural(commandsSaved, "command"),
      remark(
        commandsSaved < 0 ? "It took more than the first time." : "estimated from the first time",
      ),
    ),
    tile(
      ["Cost", behind("cost")],
      compact(characters),
      "characters",
      remark(`of context, with ${counted(briefings, "briefing")}`),
    ),
    rules.kept + rules.held > 0 &&
      tile(
        ["Held", behind("held")],
        number(rules.held),
        plural(rules.held, "call"),
        remark(
          `${counted(rules.kept, "rule")} kept, said again ${counted(rules.saidAgain, "time")}`,
        ),
      ),
  ];
}

const costliest = ({ causes }) =>
  card(
    "Costliest causes",
    "By the commands that agents spent on them.",
    h(
      "ul.rows.links",
      causes.map((each) => causeRow(each)),
    ),
  );

function byProject({ projects }) {
  const { since } = route().filters;
  const row = ([project, { failures, costlyRepeats, shown, helped, commandsSaved }]) => {
    const place = { project, scope: null };
    const cell = (figure, count) => h("td", h("a", { href: behind(figure, place) }, number(count)));
    return h(
      "tr",
      h("th", { scope: "row" }, h("a", { href: href("/success", { since, ...place }) }, project)),
      h("td", number(failures)),
      cell("repeats", costlyRepeats),
      cell("advised", shown),
      cell("helped", helped),
      cell("saved", commandsSaved),
    );
  };
  const names = ["Project", "Failures", "Costly repeats", "Advised", "Helped", "Commands saved"];
  const head = names.map((name) => h("th", { scope: "col" }, name));
  const busiest = Object.entries(projects).sort(([, a], [, b]) => b.failures - a.failures);
  const table = h("table.totals", h("tr", head), busiest.map(row));
  return card("By project", null, h("div.sideways", table));
}

const labelsOf = ({ periods }) => periods.map((period) => day(period.start));

const seriesOf =
  ({ periods }) =>
  (label, name, tone) => ({ label, tone, values: periods.map((period) => period[name]) });

function adviceChart({ advice, trend }) {
  const series = seriesOf(trend);
  const both = [series("Advised", "shown", "faint"), series("Helped", "helped", "good")];
  return (
    advice.shown > 0 &&
    trend.periods.length > 1 &&
    card(`Advice, by ${trend.by}`, null, columns(labelsOf(trend), both))
  );
}

/** A rate that has nothing to count yet is left out. */
function rates(stats) {
  const { earlier, later } = stats.trend;
  const moved = (name, format, better) =>
    earlier && movement(earlier[name], later[name], format, better);
  return [
    stats.finishedTasks > 0 &&
      tile(
        ["Success rate", href("/attempts", { shelf: "tasks" })],
        percent(stats.successRate),
        `of ${counted(stats.finishedTasks, "finished task")}`,
        moved("successRate", percent, +1),
      ),
    stats.totalFailures > 0 &&
      tile(
        ["Costly repeats", behind("repeats")],
        percent(stats.costlyRepeatRate),
        `of ${counted(stats.totalFailures, "failure")}`,
        moved("costlyRepeatRate", percent, -1),
      ),
    stats.attemptsPerSuccess != null &&
      tile(
        ["Attempts per success", href("/attempts", { verdict: "success" })],
        twoPlaces(stats.attemptsPerSuccess),
        "on average",
        moved("attemptsPerSuccess", twoPlaces, -1),
      ),
    stats.totalReflections > 0 &&
      tile(
        ["Reflections", href("/reflections")],
        number(stats.totalReflections),
        `of which ${number(stats.byState.verified)} verified`,
        h("p.muted", `mean confidence ${percent(stats.avgConfidence)}`),
      ),
  ];
}

const twoPlaces = (value) => value.toFixed(2);

const tile = ([label, address], value, basis, footer) =>
  h(
    "section.card.tile",
    h("h2", h("a", { href: address }, label)),
    h("p", h("strong", value), h("span.muted", basis)),
    footer,
  );

/** From the first half of the span to the second. `better` is the sign of a welcome change. */
function movement(from, to, format, better) {
  if (from == null || to == null) return null;
  const sign = Math.abs(to - from) < LEVEL ? 0 : Math.sign(to - from);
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
  const { by } = stats.trend;
  const [labels, series] = [labelsOf(stats.trend), seriesOf(stats.trend)];
  const top = (counts) => Object.fromEntries(Object.entries(counts).slice(0, RANKED));
  const has = (counts) => Object.keys(counts).length > 0;
  const { tokens, successesByAttempts: successes } = stats;

  return [
    (stats.finishedTasks > 0 || stats.costlyRepeatRate > 0) &&
      wide(
        card(
          `Success and repeats, by ${by}`,
          "A costly repeat had been met before, and was not put right at once.",
          lines(
            labels,
            present([
              stats.finishedTasks > 0 && series("Success rate", "successRate", "good"),
              stats.totalFailures > 0 && series("Costly repeats", "costlyRepeatRate", "amber"),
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
      states.map(([state, count]) => sized(h(`i.${toneOf(state)}.${state}`), count / totalReflections)),
    ),
    h(
      "div.legend",
      states.map(([state, count]) => h(`span.${toneOf(state)}.${state}`, `${number(count)} ${state}`)),
    ),
  );
}
