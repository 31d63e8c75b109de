// The corrections that a person can make. Each is one of the command line's own use cases.

import { change, read } from "./api.js";
import { ask, checkField, field, options, textField, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { number, words } from "./format.js";
import { chip, meta, notes } from "./parts.js";
import { go, href, reload, route } from "./route.js";

const EVERYWHERE = "Recall it in every project";

async function commit(name, values, done) {
  const result = await change(name, values);
  toast([done(result), ...result.notes].join(" "));
  return result;
}

/** For a change that needs no dialog, since another undoes it. */
const atOnce = (name, id, done) =>
  commit(name, { id }, () => done).then(reload, (error) => toast(error.message, "bad"));

export const retire = (id) => atOnce("retire", id, "Retired. It is no longer recalled.");
export const restore = (id) => atOnce("restore", id, "Restored.");

export function editReflection(reflection, rootCauses) {
  const causes = rootCauses.map((cause) => [cause, words(cause)]);
  const share = { type: "number", min: 0, max: 1, step: "any", required: true };
  ask({
    title: "Edit the reflection",
    action: "Save",
    content: [
      textField("Lesson", "lesson", reflection.lesson, { required: true }),
      textField("Why it failed", "whyItFailed", reflection.whyItFailed),
      textField("Next time", "nextTimeApproach", reflection.nextTimeApproach),
      textField("What worked", "whatWorked", reflection.whatWorked),
      h(
        "div.pair",
        field(
          "Root cause",
          h("select", { name: "rootCause" }, options(causes, reflection.rootCause)),
        ),
        field(
          "Confidence",
          h("input", { name: "confidence", value: reflection.confidence, ...share }),
        ),
      ),
    ],
    async submit(values) {
      const { id } = await commit("edit", { id: reflection.id, ...values }, () => "Saved.");
      // An edit that makes two lessons equal merges them, under the other's id.
      history.replaceState(null, "", href(`/reflections/${id}`));
      reload();
    },
  });
}

export function editLesson(lesson) {
  ask({
    title: `Edit lesson ${lesson.id}`,
    action: "Save",
    content: [
      textField("Lesson", "lesson", lesson.text, { required: true, rows: 4 }),
      field("Theme", h("input", { name: "theme", value: lesson.theme, required: true })),
      checkField(EVERYWHERE, "isGlobal", lesson.isGlobal),
    ],
    async submit(values) {
      await commit("edit", { isGlobal: false, ...values, id: lesson.id }, () => "Saved.");
      reload();
    },
  });
}

export async function forget(id) {
  const loss = await read("loss", { id }).catch((error) => toast(error.message, "bad"));
  if (!loss) return;
  const counts = Object.entries(loss.removed).map(([kind, count]) => `${kind}: ${number(count)}`);
  ask({
    title: "Forget this for good?",
    action: "Forget",
    kind: "danger",
    content: [
      h("blockquote", loss.text),
      h("p.muted", "These records are erased, which cannot be undone:"),
      meta(counts.map(chip)),
      notes(loss.notes),
    ],
    async submit() {
      await commit("forget", { id }, () => "Forgotten.");
      go(href(`/${route().tab}`));
    },
  });
}

export function accept(pattern, onDecided) {
  ask({
    title: "Accept as a lesson",
    action: "Accept",
    content: [
      h("p.muted", "Recall prefers an accepted lesson, and the playbook holds it."),
      textField("Lesson", "text", pattern.suggestedLesson, { required: true, rows: 4 }),
      checkField(EVERYWHERE, "isGlobal", false),
    ],
    async submit(values) {
      const done = ({ lesson }) => `Accepted as lesson ${lesson.id}.`;
      onDecided(await commit("accept", { id: pattern.id, ...values }, done));
    },
  });
}

export function reject(pattern, onDecided) {
  const submit = async () =>
    onDecided(await commit("reject", { id: pattern.id }, () => "Rejected."));
  if (pattern.status !== "accepted") return submit().catch((error) => toast(error.message, "bad"));
  const content = h("p", `Lesson ${pattern.lessonId} is withdrawn, with any edits to its text.`);
  ask({ title: "Reject this pattern?", action: "Reject", kind: "danger", content, submit });
}
