// One record's story: the failure, the reflection that it TRIGGERS, and the fix that followed.

import { editLesson, editReflection, forgetButton, reflectButton } from "../actions.js";
import { read } from "../api.js";
import { h } from "../dom.js";
import { counted, number, percent, words } from "../format.js";
import { badge, button, card, chip, facts, folded, meta, output, time } from "../parts.js";
import { href, listAddress } from "../route.js";
import {
  causeOf,
  fixBadges,
  fixSwitches,
  fixTitle,
  lessonBadges,
  lessonSwitches,
  reflectionBadges,
  switches,
} from "../rows.js";
import { diff, storyLink } from "../work.js";

const RECENT_EVENTS = 4;
/** A record's id means the same in every project, and a file's name does not. */
const RECORD_ID = /^([rif]_[0-9a-f]*|L\d+)$/;

export default {
  title: "Story",
  load: ({ id, place }) => read("story", { id, project: !RECORD_ID.test(id) && place.project }),
  draw(story, overview) {
    const kind = ["file", "lesson", "fix", "reflection"].find((name) => story[name]) ?? "failure";
    const tell = { fileStory, lessonStory, fixStory, reflectionStory, failureStory }[
      `${kind}Story`
    ];
    return [h("a.back", { href: listAddress() }, "← Back to the list"), tell(story, overview)];
  },
};

const title = (text, ...controls) =>
  h("div.heading.story", h("h1.text", text), h("div.controls", controls));

const fileStory = ({ file }) => [
  title(file.text),
  card(
    "In the repository",
    "The file is the truth: edit it to change this lesson, and delete it to retire it. " +
      "Without a “When” heading it is pinned.",
    facts({
      File: h("code", file.file),
      "Told when": file.pinned
        ? "A conversation starts"
        : h("div.stack.tight", file.errors.map(output)),
    }),
  ),
];

const lessonStory = ({ lesson, members }) => [
  title(
    lesson.text,
    button("Edit", () => editLesson(lesson), "primary"),
    lessonSwitches(lesson),
    forgetButton(lesson.id),
  ),
  h(
    "div.columns",
    members.length > 0 &&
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
        State: meta(lessonBadges(lesson)),
        "Made from": lesson.sourceId && meta(storyLink(lesson.sourceId, lesson.sourceId)),
        Theme: lesson.theme,
        Keywords: lesson.keywords.join(", "),
        Roles: lesson.roles.join(", "),
        Project: lesson.isGlobal ? "Every project" : lesson.project,
        Accepted: time(lesson.createdAt),
      }),
    ),
  ),
];

const timeline = (...steps) => h("section.card", h("ol.timeline", steps));

const fixStory = ({ fix, failures, fixRows: [said] }, overview) => [
  title(fixTitle(said), fixSwitches(said, overview), forgetButton(fix.id)),
  timeline(
    failures.map((each) => step(["bad", "!", "Failure"], failure(each))),
    step(["good", "✓", "Fix"], fixed(said)),
  ),
];

function failureStory(story, overview) {
  const [{ id, task, error }] = story.failures;
  const write = reflectButton(story.failures[0], error, overview);
  return [title(task, write, forgetButton(id)), timeline(chain(story))];
}

function reflectionStory(story, overview) {
  const { reflection } = story;
  return [
    title(
      reflection.lesson,
      button("Edit", () => editReflection(reflection, overview), "primary"),
      switches(reflection, overview),
      forgetButton(reflection.id),
    ),
    h(
      "div.columns",
      timeline(chain(story)),
      h("div.stack", evidence(story, overview), events(story)),
    ),
  ];
}

function chain({ reflection, failures, fixRows, otherSources }) {
  const [newest, ...earlier] = failures;
  const fixesOf = ({ id, fixId }) =>
    fixRows.filter(({ fix }) => fix.failureId === id || fix.id === fixId);
  const own = newest ? fixesOf(newest) : [];
  const elsewhere = fixRows.filter((each) => !failures.flatMap(fixesOf).includes(each));
  const withItsFixes = (each) =>
    h("div.stack.tight.earlier", failure(each), fixesOf(each).map(fixed));
  const none = newest?.flaky
    ? "It passed when it was run again, with nothing changed."
    : "No check has shown a fix of this failure yet.";
  return [
    newest &&
      step(["bad", "!", "Failure"], failure(newest), reflection && h("span.link", "TRIGGERS")),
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
    own.length
      ? step(["good", "✓", "Fix"], own.map(fixed))
      : newest && step(["plain", "", "Fix"], h("p.muted", none)),
    earlier.length + elsewhere.length > 0 &&
      step(
        ["plain", "…", "Other times"],
        earlier.length > 0 &&
          folded(
            "earlier",
            `${counted(earlier.length, "earlier failure")}, ` +
              `${earlier.filter((each) => fixesOf(each).length).length} with a fix`,
            earlier.map(withItsFixes),
          ),
        elsewhere.length > 0 &&
          folded(
            "elsewhere",
            "Fixes of other failures that it helped with",
            elsewhere.map((each) => h("div.stack.tight.earlier", fixed(each))),
          ),
      ),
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
      each.repeated && badge("repeat"),
      time(each.createdAt),
      each.taskId?.startsWith("t_") &&
        h("a", { href: href("/attempts", { failureId: each.id }) }, "Attempts that met it"),
    ),
    output(each.error),
    each.stackTrace && folded(`trace-${each.id}`, "Stack trace", output(each.stackTrace)),
    each.code && folded(`code-${each.id}`, "Code", output(each.code)),
    each.previousAttempts.length > 0 &&
      folded(
        `tried-${each.id}`,
        "What had been tried",
        each.previousAttempts.map((text) => h("p.text", text)),
      ),
  );

function fixed(said) {
  const { fix } = said;
  return [
    !fix.diff && h("p.text", fix.text),
    fix.withheld && h("p.muted", `No agent is told it, because ${fix.withheld}.`),
    facts({
      Cause: causeOf(fix) && h("code", fix.cause),
      Ran: fix.commands.length > 0 && h("code", fix.commands.join("\n")),
      Changed: fix.files.length > 0 && h("code", fix.files.join("\n")),
    }),
    fix.diff && diff(fix.diff),
    meta(fixBadges(said), time(fix.createdAt), storyLink(fix.id, fix.id)),
  ];
}

const evidence = ({ reflection, timesShown, timesHelped, links }, overview) =>
  card(
    "Evidence",
    null,
    facts({
      State: meta(reflectionBadges(reflection, overview)),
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
    folded("tags", "Tags", meta(reflection.tags.map(chip))),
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

const APPLIED = { yes: "applied it", no: "did not apply it", unknown: "was not seen to apply it" };

const cameOf = ({ failureId, applied, passed }) =>
  failureId
    ? `The agent ${APPLIED[applied]}, and ${passed ? "got past the failure" : "no pass was seen"}.`
    : "A conversation started with it.";

function events(story) {
  const shown = story.showings.map((each) => ({ ...each, kind: "shown", cause: cameOf(each) }));
  const all = [...story.events, ...shown].sort((a, b) => b.createdAt.localeCompare(a.createdAt));
  const earlier = all.slice(RECENT_EVENTS);
  return (
    all.length > 0 &&
    card(
      "History",
      null,
      eventList(all.slice(0, RECENT_EVENTS)),
      earlier.length > 0 && folded("history", "Earlier", eventList(earlier)),
    )
  );
}

const eventList = (list) =>
  h(
    "ul.rows",
    list.map((event) =>
      h(
        "li",
        h("div.spread", badge(event.state ?? event.kind), meta(time(event.createdAt))),
        h("p.text.muted", event.cause),
      ),
    ),
  );
