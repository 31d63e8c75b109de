// One record's story: the failure, the reflection that it TRIGGERS, and the fix that followed.

import { editLesson, editReflection, forget, restore, retire } from "../actions.js";
import { read } from "../api.js";
import { h } from "../dom.js";
import { counted, number, percent, words } from "../format.js";
import { badge, button, card, chip, facts, folded, meta, output, time } from "../parts.js";
import { href } from "../route.js";
import { storyLink } from "../work.js";

const RECENT_EVENTS = 4;
const DIFF_TONES = { "+": "good", "-": "bad" };

export default {
  title: "Story",
  load: ({ id }) => read("story", { id }),
  draw: (story, overview) => [
    h("a.back", { href: href("/reflections") }, "← Reflections"),
    story.lesson ? lessonStory(story) : failureStory(story, overview),
  ],
};

const title = (text, ...controls) =>
  h("div.heading.story", h("h1.text", text), h("div.controls", controls));

const forgetButton = (id) => button("Forget", () => forget(id), "risky");

const lessonStory = ({ lesson, members }) => [
  title(
    lesson.text,
    button("Edit", () => editLesson(lesson), "primary"),
    forgetButton(lesson.id),
  ),
  h(
    "div.columns",
    card(
      "Reflections that support it",
      null,
      h(
        "ul.rows.links",
        members.map((each) => h("li", storyLink(each.id, each.lesson), meta(each.role))),
      ),
    ),
    card(
      `Lesson ${lesson.id}`,
      null,
      facts({
        Theme: lesson.theme,
        Keywords: lesson.keywords.join(", "),
        Roles: lesson.roles.join(", "),
        Project: lesson.isGlobal ? "Every project" : lesson.project,
        Accepted: time(lesson.createdAt),
      }),
    ),
  ),
];

function failureStory(story, { rootCauses }) {
  const { reflection, failures } = story;
  const steps = h("section.card", h("ol.timeline", chain(story)));
  if (!reflection) return [title(failures[0].task, forgetButton(failures[0].id)), steps];
  return [
    title(
      reflection.lesson,
      button("Edit", () => editReflection(reflection, rootCauses), "primary"),
      reflection.state === "retired"
        ? button("Restore", () => restore(reflection.id))
        : button("Retire", () => retire(reflection.id)),
      forgetButton(reflection.id),
    ),
    h("div.columns", steps, h("div.stack", evidence(story), events(story))),
  ];
}

function chain({ reflection, failures: [newest, ...earlier], fixes: [fix], otherSources }) {
  const more = counted(earlier.length, "earlier failure");
  return [
    newest &&
      step(
        ["bad", "!", "Failure"],
        failure(newest),
        earlier.length > 0 && folded(more, h("div.stack", earlier.map(failure))),
        reflection && h("span.link", "TRIGGERS"),
      ),
    otherSources.length > 0 && step(["plain", "•", "Drawn from"], otherSources.map(source)),
    reflection &&
      step(
        ["accent", "↺", "Reflection"],
        facts({
          "Why it failed": reflection.whyItFailed,
          "Root cause": reflection.outcome !== "success" && chip(words(reflection.rootCause)),
          Lesson: reflection.lesson,
          "Next time": reflection.nextTimeApproach,
          "What worked": reflection.whatWorked,
        }),
      ),
    fix
      ? step(["good", "✓", "Fix"], fixed(fix))
      : newest && step(["plain", "", "Fix"], h("p.muted", "No check has shown a fix yet.")),
  ];
}

const step = ([tone, mark, name], ...content) =>
  h(`li.${tone}`, { "data-mark": mark }, h("h2", name), content);

const source = (each) =>
  h(
    "div.stack.tight",
    h("p.text", each.task),
    meta(badge(each.outcome), each.role, `cycle ${each.cycle}`, time(each.createdAt)),
  );

const failure = (each) =>
  h(
    "div.stack.tight",
    h("p.text", each.task),
    meta(
      each.command && h("code", each.command),
      each.exitCode != null && `exit ${each.exitCode}`,
      each.role,
      each.repeated && badge("repeat", "warn"),
      time(each.createdAt),
    ),
    output(each.error),
    each.stackTrace && folded("Stack trace", output(each.stackTrace)),
    each.code && folded("Code", output(each.code)),
    each.previousAttempts.length > 0 &&
      folded(
        "What had been tried",
        each.previousAttempts.map((text) => h("p.text", text)),
      ),
  );

const fixed = (fix) => [
  facts({
    Ran: fix.commands.length > 0 && h("code", fix.commands.join("\n")),
    Changed: fix.files.length > 0 && h("code", fix.files.join("\n")),
  }),
  fix.diff &&
    output(fix.diff.split("\n").map((line) => h(`span.${DIFF_TONES[line[0]] ?? "same"}`, line))),
  meta(time(fix.createdAt)),
];

const evidence = ({ reflection, timesShown, timesHelped, links }) =>
  card(
    "Evidence",
    null,
    facts({
      State: badge(reflection.state),
      Confidence: percent(reflection.confidence),
      Drawn: counted(reflection.occurrences, "time"),
      Shown: counted(timesShown, "time"),
      Helped: counted(timesHelped, "time"),
      ...related(reflection.id, links),
      Role: reflection.role,
      Cycle: number(reflection.cycle),
      Project: reflection.project,
      "Written by": reflection.model,
      Written: time(reflection.createdAt),
      Id: h("code", reflection.id),
    }),
    folded("Tags", meta(reflection.tags.map(chip))),
  );

function related(id, links) {
  const ends = (type, near, far) => {
    const found = links.filter((link) => link.type === type && link[near] === id);
    return found.length > 0 && meta(found.map((link) => storyLink(link[far], link[far])));
  };
  return {
    Supports: ends("SUPPORTS", "from", "to"),
    Supersedes: ends("SUPERSEDES", "from", "to"),
    "Superseded by": ends("SUPERSEDES", "to", "from"),
  };
}

const events = (story) =>
  story.events.length > 0 &&
  card(
    "History",
    null,
    eventList(story.events.slice(0, RECENT_EVENTS)),
    story.events.length > RECENT_EVENTS &&
      folded("Earlier", eventList(story.events.slice(RECENT_EVENTS))),
  );

const eventList = (list) =>
  h(
    "ul.rows",
    list.map((event) =>
      h(
        "li",
        h("div.spread", badge(event.state ?? event.kind), meta(time(event.createdAt))),
        h("p.text.muted", event.cause || "An agent was handed it for the same error."),
      ),
    ),
  );
