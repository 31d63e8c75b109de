// The records behind one figure: what agents were told, and what they did with it.

import { read } from "../api.js";
import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { badge, card, heading, meta, pager, projectOf, segments, time } from "../parts.js";
import { href, route } from "../route.js";
import { storyLink } from "../work.js";

export const SPANS = { "7d": "7 days", "30d": "30 days", "90d": "90 days", "": "All time" };

/** Each figure's name, what it counts, and a sentence about those. */
const FIGURES = {
  advised: ["Advised", "failure", "Each was given a lesson or a fix."],
  helped: ["Helped", "failure", "The agent applied the advice, and got past the cause."],
  unhelped: ["Not helped", "failure", "The advice was ignored, or no pass followed it."],
  saved: ["Saved", "failure", "Each took fewer or more commands than the first time."],
  cost: ["Cost", "message", "All that was added to agents' contexts."],
  held: ["Held", "call", "Each was refused once, so that the agent read a rule first."],
  repeats: [
    "Costly repeats",
    "failure",
    "Each had been met before, and was not put right at once.",
  ],
};
const APPLIED = {
  yes: ["good", "Applied"],
  no: ["warn", "Ignored"],
  unknown: ["plain", "Unclear"],
};
const MOMENTS = {
  briefing: "A briefing",
  before: "A call was held",
  act: "With a call",
  failure: "At a failure",
  request: "A request to the agent",
};

export default {
  title: "Advice",
  load: ({ id, place, filters }) => read("advice", { ...place, ...filters, figure: id }),
  draw(data) {
    const { id: current, filters } = route();
    const [, noun, hint] = FIGURES[current];
    const names = Object.fromEntries(Object.entries(FIGURES).map(([key, [name]]) => [key, name]));
    const to = ({ figure }) => href(`/success/${figure}`, { since: filters.since });
    const rows = data.ids.map((id) => (noun === "failure" ? meeting : message)(id, data));
    return [
      h("a.back", { href: href("/success", { since: filters.since }) }, "← Back to the figures"),
      heading(
        "The advice behind the figures",
        "What agents were told, and what they did with it.",
        segments("Figure", "figure", names, { current, to }),
        segments("Span", "since", SPANS),
      ),
      card(counted(data.total, noun), hint, rows.length > 0 && h("ul.rows", rows), pager(data)),
    ];
  },
};

/** One agent's struggle with a cause. A failure that was only reported has no struggle. */
function meeting(id, { struggles, showings, failures, lessons }) {
  const struggle = struggles.findLast((each) => [each.id, each.failureId].includes(id));
  const failure = failures[struggle?.failureId ?? id];
  const own = showings.filter((each) => each.struggleId === struggle?.id);
  const record = struggle ?? failure;
  return h(
    "li.meeting",
    h("code.clamp", failure ? storyLink(failure.id, failure.error) : struggle.cause),
    own.length ? told(own, lessons, applied) : h("p.muted", "The agent was told nothing."),
    meta(struggle && outcome(struggle), projectOf(record), time(record.createdAt)),
  );
}

const applied = (showing) => badge("applied", ...APPLIED[showing.applied]);

function outcome({ passed, helped, commands, baseline }) {
  const [tone, text] = helped ? ["good", "Helped"] : ["plain", passed ? "Passed" : "No pass seen"];
  const first = baseline == null ? "" : `, and ${number(baseline)} the first time`;
  return [badge("outcome", tone, text), counted(commands, "command") + first];
}

/** The showings of one message share its time. */
function message(id, { showings, lessons }) {
  const first = showings.find((each) => each.id === id);
  const own = showings.filter(
    (each) => each.occasion === first.occasion && each.createdAt === first.createdAt,
  );
  const mark = (showing) => showing.moment === "failure" && applied(showing);
  return h(
    "li.meeting",
    h("strong", MOMENTS[first.moment]),
    first.moment !== "request" && told(own, lessons, mark),
    meta(counted(first.characters, "character"), projectOf(first), time(first.createdAt)),
  );
}

/** Each lesson once, with the last verdict on whether it was applied. */
function told(showings, lessons, mark) {
  const judged = showings.filter((each) => each.applied !== "unknown");
  const last = new Map([...showings, ...judged].map((each) => [each.lessonId, each]));
  const line = ([id, showing]) =>
    h(
      "li",
      mark(showing),
      id in lessons
        ? h("span.clamp", storyLink(id, lessons[id].text))
        : h("span.muted", id || "Words that the store does not keep"),
    );
  return h("ul.told", [...last].map(line));
}
