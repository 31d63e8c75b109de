// The corrections that a person can make. Each is one of the command line's own use cases.

import { read, send } from "./api.js";
import { act, ask, checkField, field, textField, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { number, words } from "./format.js";
import { button, chip, meta, notes, options } from "./parts.js";
import { href, leaveStory, route } from "./route.js";

const EVERYWHERE = "Recall it in every project";
/** A person's own word on a failure, unless they give another. */
const SURE = 0.8;

/** `undo(result)`, if given, is offered beside the message. */
async function commit(name, values, done, undo) {
  const result = await send(name, values);
  const text = [done.call ? done(result) : done, ...result.notes].join(" ");
  toast(text, "good", undo && (() => undo(result)));
  return result;
}

/** A button that keeps the keyboard's focus when its record is drawn again. */
function control(id, text, onclick, kind) {
  const made = button(text, onclick, kind);
  made.id = id;
  return made;
}

export function retireButton(id, isRetired) {
  const restore = () => commit("restore", { id }, "Restored.");
  const retire = () => commit("retire", { id }, "Retired.", restore);
  const [text, work] = isRetired ? ["Restore", restore] : ["Retire", retire];
  return control(`retire-${id}`, text, () => act(work));
}

export function pinButton(id, pinId) {
  const pin = () => commit("pin", { text: id }, "Pinned.");
  const pinAgain = () => send("pin", { text: pinId });
  const unpin = () => commit("unpin", { id: pinId }, "Unpinned.", pinAgain);
  return control(`pin-${id}`, pinId ? "Unpin" : "Pin", () => act(pinId ? unpin : pin));
}

function findings(reflection, { rootCauses, minConfidence }) {
  const causes = rootCauses.map((cause) => [cause, words(cause)]);
  const warning = h("p.note", `Below ${minConfidence}, no agent is told this lesson.`);
  const warn = (confidence) => (warning.hidden = confidence >= minConfidence);
  warn(reflection.confidence);
  const share = { type: "number", min: 0, max: 1, step: "any", required: true };
  const confidence = h("input", { name: "confidence", value: reflection.confidence, ...share });
  confidence.addEventListener("input", () => warn(confidence.valueAsNumber));
  return [
    textField("Lesson", "lesson", reflection.lesson, { required: true }),
    textField("Why it failed", "whyItFailed", reflection.whyItFailed),
    textField("Next time", "nextTimeApproach", reflection.nextTimeApproach),
    reflection.id && textField("What worked", "whatWorked", reflection.whatWorked),
    h(
      "div.pair",
      field(
        "Root cause",
        h("select", { name: "rootCause" }, options(causes, reflection.rootCause)),
      ),
      field("Confidence", confidence),
    ),
    warning,
  ];
}

/** Sends only what the person changed, with what each field said when they began. */
function save(id, before, { changed, consent }) {
  const was = Object.fromEntries(Object.keys(changed).map((name) => [name, before[name]]));
  return commit("edit", { id, ...changed, was, mayMergeInto: [], ...consent }, "Saved.");
}

export const editReflection = (reflection, overview) =>
  ask({
    title: "Edit the reflection",
    project: reflection.project,
    action: "Save",
    content: findings(reflection, overview),
    async submit(form) {
      const { id } = await save(reflection.id, reflection, form);
      // Two that were merged go by the other's id.
      history.replaceState(history.state, "", href(`/reflections/${id}`));
    },
  });

export const editLesson = (lesson) =>
  ask({
    title: `Edit lesson ${lesson.id}`,
    project: lesson.project,
    action: "Save",
    content: [
      textField("Lesson", "lesson", lesson.text, { required: true, rows: 4 }),
      textField("Tell it before", "before", lesson.before.join("\n"), { rows: 2 }),
      h("p.muted", "One command or path on each line, such as git push or src/**/*.gen.ts."),
      field("Theme", h("input", { name: "theme", value: lesson.theme, required: true })),
      checkField(EVERYWHERE, "isGlobal", lesson.isGlobal),
      h("p.muted", `Otherwise it is recalled in ${lesson.project}.`),
    ],
    submit({ changed, consent }) {
      if ("before" in changed) changed.before = changed.before.match(/\S.*/g) ?? [];
      return save(lesson.id, { ...lesson, lesson: lesson.text }, { changed, consent });
    },
  });

export const editFix = (fix) =>
  ask({
    title: "Put this fix in your own words",
    project: fix.project,
    action: "Save",
    content: textField("Lesson", "lesson", fix.text, { required: true, rows: 4 }),
    submit: (form) => save(fix.id, { lesson: fix.text }, form),
  });

export function reflectButton({ id, project }, statement, overview) {
  const blank = { rootCause: "other", confidence: Math.max(SURE, overview.minConfidence) };
  const saved = ({ reflection: { id, occurrences } }) =>
    occurrences > 1 ? `${id} says this already, and now answers this failure too.` : "Saved.";
  const write = () =>
    ask({
      title: "What should the next agent know?",
      project,
      action: "Save",
      content: [h("pre", statement), findings(blank, overview)],
      submit: ({ values: analysis }) =>
        commit("reflect", { failureId: id, project, analysis }, saved),
    });
  return control(`reflect-${id}`, "Write a lesson", write);
}

export const forgetButton = (record, text = "Forget") =>
  control(`forget-${record.id}`, text, () => act(() => forget(record)), "risky");

async function forget({ id, project }) {
  const loss = await read("loss", { id });
  const counts = Object.entries(loss.removed).map(([kind, count]) => `${kind}: ${number(count)}`);
  ask({
    title: "Forget this for good?",
    project,
    action: "Forget",
    kind: "danger",
    content: [
      h("blockquote", loss.text),
      h("p.muted", "These records are erased, which cannot be undone:"),
      meta(counts.map(chip)),
      notes(loss.notes),
    ],
    async submit() {
      await commit("forget", { id }, "Forgotten.");
      if (route().id) leaveStory();
    },
  });
}

export function decisionButtons(pattern, lesson, projects) {
  const { id, status } = pattern;
  const decide = (name, values, ...rest) => commit(name, { id, was: status, ...values }, ...rest);
  const undone = ({ lesson }) =>
    lesson ? `Lesson ${lesson.id} is back.` : "It is a candidate again.";
  const undo = () => decide("reopen", { was: "rejected" }, undone);
  const reject = () => decide("reject", {}, "Rejected.", undo);
  const withdraw = () =>
    ask({
      title: "Reject this pattern?",
      project: projects.join(", "),
      action: "Reject",
      kind: "danger",
      content: h("p", `Lesson ${pattern.lessonId} is retired, and no agent is told it.`),
      submit: reject,
    });
  const accept = () =>
    ask({
      title: "Accept as a lesson",
      project: projects.join(", "),
      action: "Accept",
      content: [
        h("p.muted", "Recall prefers an accepted lesson, and the playbook holds it."),
        textField("Lesson", "text", lesson?.text ?? pattern.suggestedLesson, {
          required: true,
          rows: 4,
        }),
        checkField(EVERYWHERE, "isGlobal", lesson?.isGlobal ?? projects.length > 1),
        h("p.muted", `Otherwise it is recalled in ${projects[0]}.`),
      ],
      submit: ({ values }) =>
        decide("accept", values, ({ lesson }) => `Accepted as lesson ${lesson.id}.`),
    });
  const [text, onclick] = {
    candidate: ["Reject", () => act(reject)],
    accepted: ["Reject", withdraw],
    rejected: ["Undo", () => act(undo)],
  }[status];
  return [
    lesson && status === "accepted"
      ? control(`decide-${id}`, "Edit lesson", () => editLesson(lesson))
      : control(`decide-${id}`, "Accept…", accept, "primary"),
    control(`reject-${id}`, text, onclick),
  ];
}
