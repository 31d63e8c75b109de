// Patterns: the themes that recur, and a person's decision on each.

import { decisionButtons } from "../actions.js";
import { read } from "../api.js";
import { h, sized } from "../dom.js";
import { counted, number, percent } from "../format.js";
import {
  badge,
  chip,
  empty,
  folded,
  heading,
  meta,
  notes,
  pager,
  projectOf,
  segments,
  toneOf,
} from "../parts.js";
import { refined } from "../route.js";
import { storyLink } from "../work.js";

const TITLE = "Patterns";
const STATUSES = {
  "": "Suggested",
  all: "All",
  candidate: "Open",
  accepted: "Accepted",
  rejected: "Rejected",
};
const BANDS = { high: "High confidence", review: "Worth a review", emerging: "Emerging" };

/** The cards on the page. Each keeps its place, whatever is decided or mined meanwhile. */
let kept = null;

export default {
  title: TITLE,
  async load({ place, filters: { status, offset } }) {
    const wanted = { suggested: !status, status: status !== "all" && status };
    const data = await read("patterns", { ...place, ...wanted, offset });
    if (kept?.address !== location.href || !document.querySelector(".patterns")) {
      kept = { address: location.href, cards: [], last: data, members: {}, projects: {} };
    }
    // A decision discards the server's patterns, and until new ones are mined it has none.
    if (data.minedAt) kept.last = data;
    const { cards, last } = kept;
    for (const pattern of data.patterns) {
      // A decision that was made in another scope has that scope's id, until it is undone.
      const isSame = ({ id, reflectionIds }) =>
        id === pattern.id || (pattern.size && `${reflectionIds}` === `${pattern.reflectionIds}`);
      const place = cards.findIndex(isSame);
      if (place >= 0) cards[place] = pattern;
      else if (cards.length < data.pageSize) cards.push(pattern);
    }
    const patterns = cards.map((pattern) => {
      const { status = "candidate", lessonId } = data.decided[pattern.id] ?? {};
      return {
        ...pattern,
        status,
        lessonId,
        isFromBelow: pattern.confidence < data.threshold.value,
      };
    });
    return {
      ...data,
      patterns,
      total: last.total,
      leftOut: last.leftOut,
      gone: patterns.filter(({ id }) => !last.patterns.some((each) => each.id === id)).length,
      members: Object.assign(kept.members, data.members),
      projects: Object.assign(kept.projects, data.projects),
    };
  },
  draw: (data) => [
    heading(
      TITLE,
      "Themes that recur across reflections. Accept one to make it a standing lesson.",
      h(
        `span.live.${data.stale ? "busy" : "idle"}`,
        { role: "status" },
        data.stale ? "Out of date" : "Up to date",
      ),
      segments("Status", "status", STATUSES),
    ),
    data.patterns.length + data.leftOut > 0 &&
      h(
        "p.muted",
        `The threshold follows your decisions (${number(data.threshold.decisions)} so far), ` +
          `and is now ${percent(data.threshold.value)}. ` +
          "Now and then one from below it is suggested, in case it is too high.",
      ),
    notes(data.notes),
    data.patterns.length
      ? h(
          "div.patterns",
          data.patterns.map((pattern) => patternCard(pattern, data)),
        )
      : h("section.card", none(data)),
    pager(data, data.gone),
    data.leftOut > 0 &&
      h(
        "a.more",
        { href: refined({ status: "all" }) },
        `${number(data.leftOut)} below the threshold →`,
      ),
  ],
};

const none = ({ stale, leftOut }) =>
  stale
    ? empty("Looking for patterns…", "They appear here in a moment. Mining costs no tokens.")
    : empty(
        "No patterns here",
        leftOut
          ? "None reaches the threshold."
          : "A pattern appears once three reflections share a theme.",
      );

function patternCard(pattern, { lessons, members, projects }) {
  const lesson = lessons[pattern.lessonId];
  const itsProjects = pattern.size ? projects[pattern.id] : [lesson?.project];
  const standing =
    pattern.status === "candidate"
      ? pattern.isFromBelow
        ? badge("below", "plain", "Below the threshold")
        : badge(pattern.band, toneOf(pattern.band), BANDS[pattern.band])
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
          itsProjects.map((project) => projectOf({ project })),
          pattern.status === "accepted" && lesson?.retired && badge("retired"),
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
    pattern.size ? evidence(pattern, members) : h("p.muted", pattern.description),
    h("footer", decisionButtons(pattern, lesson, itsProjects)),
  );
}

const evidence = (pattern, members) => [
  meta(Object.entries(pattern.roleDistribution).map(([role, count]) => chip(`${role} ${count}`))),
  meta(
    counted(pattern.size, "occurrence"),
    `cohesion ${percent(pattern.cohesion)}`,
    pattern.keywords.slice(0, 5).join(", "),
  ),
  memberList(pattern, members),
];

function memberList({ id, reflectionIds }, members) {
  const shown = reflectionIds.filter((each) => each in members);
  const rest = reflectionIds.length - shown.length;
  return folded(
    `members-${id}`,
    counted(reflectionIds.length, "reflection"),
    h(
      "ul.rows",
      shown.map((each) => h("li", h("span.clamp", storyLink(each, members[each])))),
      rest > 0 && h("li.muted", `and ${number(rest)} more`),
    ),
  );
}
