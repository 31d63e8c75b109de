// Patterns: the themes that recur, and a person's decision on each.

import { accept, editLesson, reject } from "../actions.js";
import { read } from "../api.js";
import { h, sized } from "../dom.js";
import { counted, number, percent } from "../format.js";
import {
  badge,
  button,
  chip,
  empty,
  folded,
  heading,
  meta,
  notes,
  pager,
  segments,
  toneOf,
} from "../parts.js";
import { reload } from "../route.js";
import { storyLink } from "../work.js";

const TITLE = "Patterns";
const STATUSES = { "": "All", candidate: "Candidates", accepted: "Accepted", rejected: "Rejected" };
const BANDS = { high: "High confidence", review: "Worth a review", emerging: "Emerging" };

// A decision discards the server's patterns, so the page keeps its own until new ones are mined.
let kept = null;

export default {
  title: TITLE,
  async load({ place, filters }) {
    const data = await read("patterns", { ...place, ...filters });
    const address = location.href;
    if (data.stale && !data.minedAt && kept?.address === address) {
      return { ...kept.data, lessons: data.lessons, stale: true, notes: data.notes };
    }
    kept = { address, data };
    return data;
  },
  isLive: (data) => data.stale,
  draw: (data) => [
    heading(
      TITLE,
      "Themes that recur across reflections. Accept one to make it a standing lesson.",
      data.stale && h("span.live.busy", { role: "status" }, "Out of date; mining again"),
      segments("Status", "status", STATUSES),
    ),
    notes(data.notes),
    data.patterns.length
      ? h(
          "div.patterns",
          data.patterns.map((pattern) => patternCard(pattern, data)),
        )
      : h("section.card", none(data)),
    pager(data),
  ],
};

const none = ({ stale }) =>
  stale
    ? empty("Looking for patterns…", "They appear here in a moment. Mining costs no tokens.")
    : empty("No patterns here", "A pattern appears once three reflections share a theme.");

function patternCard(pattern, { lessons, members }) {
  const lesson = pattern.status === "accepted" && lessons[pattern.lessonId];
  const standing =
    pattern.status === "candidate"
      ? badge(pattern.band, toneOf(pattern.band), BANDS[pattern.band])
      : badge(pattern.status);
  return h(
    `article.card.pattern.${pattern.status}`,
    h(
      "header",
      h(
        "div",
        h("h2.text", pattern.theme),
        meta(
          standing,
          pattern.crossRole && badge("cross-role", "accent"),
          lesson && storyLink(lesson.id, `Lesson ${lesson.id}`),
        ),
      ),
      sized(
        h(
          `div.ring.${toneOf(pattern.band)}`,
          { role: "img", title: "Confidence", "aria-label": `Confidence ${pattern.confidence}` },
          // Rounded down, so that 0.797 does not read as the 80% at which a pattern is high.
          percent(Math.floor(pattern.confidence * 100 + 1e-6) / 100),
        ),
        pattern.confidence,
      ),
    ),
    h("p.lesson.text", lesson ? lesson.text : pattern.suggestedLesson),
    meta(Object.entries(pattern.roleDistribution).map(([role, count]) => chip(`${role} ${count}`))),
    meta(
      counted(pattern.size, "occurrence"),
      `cohesion ${percent(pattern.cohesion)}`,
      pattern.keywords.slice(0, 5).join(", "),
    ),
    memberList(pattern, members),
    h("footer", decisions(pattern, lesson)),
  );
}

function memberList({ id, reflectionIds }, members) {
  const shown = reflectionIds.filter((each) => each in members);
  const rest = reflectionIds.length - shown.length;
  const list = folded(
    counted(reflectionIds.length, "reflection"),
    h(
      "ul.rows",
      shown.map((each) => h("li", h("span.clamp", storyLink(each, members[each])))),
      rest > 0 && h("li.muted", `and ${number(rest)} more`),
    ),
  );
  list.id = `members-${id}`;
  return list;
}

function decisions(pattern, lesson) {
  function onDecided({ status, lesson }) {
    const shown = kept.data.patterns.find((each) => each.id === pattern.id);
    Object.assign(shown ?? {}, { status, lessonId: lesson?.id });
    reload();
  }
  const first = lesson
    ? button("Edit lesson", () => editLesson(lesson))
    : button("Accept…", () => accept(pattern, onDecided), "primary");
  first.id = `decide-${pattern.id}`;
  return [
    first,
    pattern.status !== "rejected" && button("Reject", () => reject(pattern, onDecided)),
  ];
}
