// One record's story: the failure, what followed, the reflection that it TRIGGERS, and the fix.

import { editFix, editLesson, editReflection, forgetButton, reflectButton } from "../actions.js";
import { read } from "../api.js";
import { h } from "../dom.js";
import { counted, number, percent, words } from "../format.js";
import {
  badge,
  button,
  card,
  chip,
  errorOutput,
  facts,
  folded,
  meta,
  output,
  projectOf,
  time,
} from "../parts.js";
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
import { diff, runLine, storyLink } from "../work.js";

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
      "Without a “When” or a “Before” heading it is pinned.",
    facts({
      File: h("code", file.file),
      "Told when": file.pinned
        ? "A conversation starts"
        : file.errors.length > 0 && h("div.stack.tight", file.errors.map(output)),
      "Told before": file.before.length > 0 && h("code", file.before.join("\n")),
    }),
  ),
];

const lessonStory = ({ lesson, members, ...story }) => [
  title(
    lesson.text,
    button("Edit", () => editLesson(lesson), "primary"),
    lessonSwitches(lesson),
    forgetButton(lesson),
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
        "You said": lesson.said && h("q", lesson.said),
        "Made from": lesson.sourceId && meta(storyLink(lesson.sourceId, lesson.sourceId)),
        Theme: lesson.theme,
        Keywords: lesson.keywords.join(", "),
        Roles: lesson.roles.join(", "),
        Project: lesson.isGlobal ? "Every project" : lesson.project,
        Accepted: time(lesson.createdAt),
      }),
    ),
    events(story),
  ),
];

const timeline = (...steps) => h("section.card", h("ol.timeline", steps));

function fixStory(story, overview) {
  const [said] = story.fixRows;
  return [
    title(
      fixTitle(said),
      button("Edit", () => editFix(said.fix), "primary"),
      fixSwitches(said, overview),
      forgetButton(said.fix),
    ),
    h(
      "div.columns",
      timeline(
        story.failures.map((each) => struggle(each, story)),
        step(["good", "✓", "Fix"], fixed(said, story)),
      ),
      events(story),
    ),
  ];
}

function failureStory(story, overview) {
  const [failed] = story.failures;
  const write = reflectButton(failed, story.statements[failed.id], overview);
  return [title(failed.task, write, forgetButton(failed)), timeline(chain(story))];
}

function reflectionStory(story, overview) {
  const { reflection } = story;
  return [
    title(
      reflection.lesson,
      button("Edit", () => editReflection(reflection, overview), "primary"),
      switches(reflection, overview),
      forgetButton(reflection),
    ),
    h(
      "div.columns",
      timeline(chain(story)),
      h("div.stack", evidence(story, overview), events(story)),
    ),
  ];
}

function chain(story) {
  const { reflection, failures, fixRows, otherSources } = story;
  const [newest, ...earlier] = failures;
  const fixesOf = ({ id, fixId }) =>
    fixRows.filter(({ fix }) => fix.failureId === id || fix.id === fixId);
  const own = newest ? fixesOf(newest) : [];
  const elsewhere = fixRows.filter((each) => !failures.flatMap(fixesOf).includes(each));
  const withItsFixes = (each) =>
    h(
      "div.stack.tight.earlier",
      failure(each, story),
      episodeOf(each, story),
      fixesOf(each).map((said) => fixed(said, story)),
    );
  return [
    newest && struggle(newest, story, reflection && h("span.link", "TRIGGERS")),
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
      ? step(
          ["good", "✓", "Fix"],
          own.map((said) => fixed(said, story)),
        )
      : newest && withoutAFix(newest, story),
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
            elsewhere.map((each) => h("div.stack.tight.earlier", fixed(each, story))),
          ),
      ),
  ];
}

/** A failure that has no fix of its own may still have been got past. */
function withoutAFix(failed, story) {
  if (story.timesHelped > 0 && story.reflection?.state === "verified") {
    const text = "An agent applied this lesson, and got past the failure.";
    return step(["good", "✓", "Verified"], h("p.muted", text), passed(story.passes.at(-1)));
  }
  const text = failed.flaky
    ? "It passed when it was run again, with nothing changed."
    : findEpisode(failed, story)?.passed
      ? "It passed, but no single change could be kept as its fix."
      : "No check has shown a fix of this failure yet.";
  return step(["plain", "", "Fix"], h("p.muted", text));
}

const step = ([tone, mark, name], ...content) =>
  h(`li.${tone}`, { "data-mark": mark }, h("h2", name), content);

const source = (each) =>
  h(
    "div.stack.tight",
    h("p.text", each.task),
    meta(badge(each.outcome), each.role, `cycle ${each.cycle}`, time(each.createdAt)),
  );

/** A failure and its episode. `link` leads on to the next step. */
function struggle(failed, story, link) {
  const episode = episodeOf(failed, story);
  return [
    step(["bad", "!", "Failure"], failure(failed, story), !episode && link),
    episode && step(["plain", "→", "What followed"], episode, link),
  ];
}

const findEpisode = ({ id }, { episodes }) =>
  episodes.find(({ steps }) => steps.some((each) => each.failureId === id));

function episodeOf(failed, story) {
  const { steps = [], passed } = findEpisode(failed, story) ?? {};
  const act = ({ kind, text, error }, place) => {
    const isThePass = passed && kind === "ran" && place === steps.length - 1;
    const body = { edited: diff, said: (words) => h("p.text.muted", words) }[kind];
    return h(
      "li",
      isThePass ? badge("passed", "good") : badge(kind, kind === "failed" ? "bad" : "plain"),
      h("div", body?.(text) ?? h("code", text), place > 0 && error && h("p.text.muted", error)),
    );
  };
  return steps.length > 1 && h("ol.episode", steps.map(act));
}

const passed = (run) => run && runLine({ run });

const failure = (each, { statements }) =>
  h(
    "div.stack.tight",
    h("p.text", each.task),
    meta(
      projectOf(each),
      each.command && h("code", each.command),
      each.exitCode != null && `exit ${each.exitCode}`,
      each.role,
      each.repeated && badge("repeat"),
      time(each.createdAt),
      each.taskId?.startsWith("t_") &&
        h("a", { href: href("/attempts", { failureId: each.id }) }, "Attempts that met it"),
    ),
    errorOutput(each, statements[each.id]),
    each.declined && h("p.muted", `A model found no lesson in it: ${each.declined}`),
    each.stackTrace && folded(`trace-${each.id}`, "Stack trace", output(each.stackTrace)),
    each.code && folded(`code-${each.id}`, "Code", output(each.code)),
    each.previousAttempts.length > 0 &&
      folded(
        `tried-${each.id}`,
        "What had been tried",
        each.previousAttempts.map((text) => h("p.text", text)),
      ),
  );

function fixed(said, { passes }) {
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
    passed(passes.find(({ id }) => id === fix.runId)),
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

const MOMENTS = {
  briefing: "A conversation started with it.",
  before: "A call was held, so that the agent read it first.",
  act: "It came along with a call that it is about.",
};

const cameOf = ({ moment, applied, passed }) =>
  MOMENTS[moment] ??
  `The agent ${APPLIED[applied]}, and ${passed ? "got past the failure" : "no pass was seen"}.`;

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
