// One record of each kind as a row of a list, with what can be done to it there.

import { forgetButton, pinButton, reflectButton, retireButton } from "./actions.js";
import { h } from "./dom.js";
import { counted, number, percent, words } from "./format.js";
import { badge, chip, meta, projectOf, time } from "./parts.js";
import { storyLink } from "./work.js";

export const row = (kind, id, text, detail, facts, ...controls) =>
  h(
    `li.record.${kind}`,
    h("div", h("strong.clamp", storyLink(id, text)), detail, meta(facts)),
    h("div.controls", controls),
  );

const reason = ({ lesson, whyItFailed, whatWorked }) =>
  [whyItFailed, whatWorked].find((text) => !lesson.includes(text));

export const relevant = (share) => share != null && `relevance ${percent(share)}`;

export const reflectionBadges = ({ state, confidence }, { minConfidence }) => [
  badge(state),
  confidence < minConfidence && badge("unsure", "warn", `Not told: below ${minConfidence}`),
];

export const fixBadges = ({ fix }) => [
  chip(`${words(fix.kind)} fix`),
  fix.retired ? badge("retired") : fix.withheld && badge("withheld", "warn", "Withheld"),
  `worked ${fix.worked} of ${fix.worked + fix.failed}`,
];

const acts = ({ before }) => before.map((act) => chip(`before ${act}`));

export const lessonBadges = (lesson) => [
  lesson.disputed && badge("disputed"),
  lesson.retired ? badge("retired") : lesson.sourceId == null && badge("accepted"),
  lesson.said ? badge("rule", "accent") : lesson.pinned && badge("pinned", "accent"),
  lesson.saidAgain > 0 && badge("again", "warn", `Said again ${counted(lesson.saidAgain, "time")}`),
  ...acts(lesson),
  lesson.isGlobal && chip("Every project"),
];

/** For a reflection or a fix, whose pin is a lesson of its own. */
export function switches({ id, project, lessonKey, state }, { pins }) {
  const pinId = pins[id] ?? pins[`${project} ${lessonKey}`];
  // A deleted lesson's id can be given out again, so a stale page had better name the source.
  return [pinButton(id, pins[id] ? id : pinId), retireButton(id, state === "retired")];
}

export const fixSwitches = ({ fix, lessonKey }, overview) =>
  switches({ ...fix, lessonKey, state: fix.retired && "retired" }, overview);

export const lessonSwitches = ({ id, said, pinned, retired }) => [
  !said && pinButton(id, pinned && id),
  retireButton(id, retired),
];

export const reflectionRow = (reflection, overview, relevance) =>
  row(
    `reflection.${reflection.state}`,
    reflection.id,
    reflection.lesson,
    h("p.clamp.muted", reason(reflection)),
    [
      ...reflectionBadges(reflection, overview),
      chip(reflection.outcome === "success" ? "From a success" : words(reflection.rootCause)),
      reflection.role,
      projectOf(reflection),
      relevant(relevance) || `confidence ${percent(reflection.confidence)}`,
      reflection.occurrences > 1 && `seen ${reflection.occurrences} times`,
      time(reflection.createdAt),
    ],
    switches(reflection, overview),
  );

export const lessonRow = (lesson, relevance) =>
  row(
    lesson.retired ? "rule.retired" : "rule",
    lesson.id,
    lesson.text,
    null,
    [...lessonBadges(lesson), lesson.id, projectOf(lesson), relevant(relevance)],
    lessonSwitches(lesson),
  );

export const fileRow = ({ id, text, file, pinned, before }, relevance) =>
  row("rule", id, text, null, [
    badge("file", "good", "In the repository"),
    pinned && badge("pinned", "accent"),
    ...acts({ before }),
    file,
    relevant(relevance),
  ]);

/** What a fix answers. A signature would tell a reader nothing. */
export const causeOf = ({ cause }) => !cause.startsWith("signature") && cause;

/** An edit's words end in its diff, which is for its story. */
export const fixTitle = ({ fix, fix: { text } }) =>
  fix.diff && !fix.wording ? `Edit ${fix.files.join(", ")}` : text.split("\n")[0];

export const fixRow = (said, overview) =>
  row(
    said.fix.retired ? "fix.retired" : "fix",
    said.fix.id,
    fixTitle(said),
    h("code.clamp.muted", [said.fix.job, causeOf(said.fix)].filter(Boolean).join(" · ")),
    [...fixBadges(said), projectOf(said.fix), time(said.fix.createdAt)],
    fixSwitches(said, overview),
  );

export const failureRow = (failure, statement, overview, times = 1) =>
  row(
    "failure",
    failure.id,
    failure.task,
    h("code.clamp.muted", statement),
    [
      times > 1 && badge("repeat", "warn", `${number(times)} times`),
      projectOf(failure),
      failure.role,
      time(failure.createdAt),
    ],
    reflectButton(failure, statement, overview),
    forgetButton(failure, times > 1 ? "Forget the latest" : "Forget"),
  );
