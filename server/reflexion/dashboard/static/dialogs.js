// Asks before a change, makes it once, and says what came of it.

import { byId, h } from "./dom.js";
import { button } from "./parts.js";
import { reload } from "./route.js";

const TOAST_MS = 8000;
/** What the button says once the server has asked for each kind of consent. */
const CONSENTS = { was: "Replace it with mine", mayMergeInto: "Merge them" };

let isActing = false;

/** For a change with no form. No other begins until the page shows what came of it. */
export async function act(work) {
  if (isActing) return;
  isActing = true;
  await work().catch((error) => toast(error.message, "bad"));
  await reload();
  isActing = false;
}

export function toast(text, tone = "good", undo = null) {
  const undoOnce = () => act(() => (shown.remove(), undo()));
  const shown = h(`p.toast.${tone}`, h("span", text), undo && button("Undo", undoOnce));
  byId("toasts").replaceChildren(shown);
  setTimeout(() => shown.remove(), TOAST_MS);
}

const valuesOf = (form) =>
  Object.fromEntries(
    [...form.querySelectorAll("[name]")].map(({ name, type, checked, value }) => [
      name,
      type === "checkbox" ? checked : value,
    ]),
  );

/** Opens a form about a record of `project`. It closes once `submit({values, changed, consent})` succeeds. */
export function ask({ title, project, content, action, kind = "primary", submit }) {
  const problem = h("p.note.bad.text", { role: "alert", hidden: true });
  const confirm = h(`button.${kind}`, action);
  const cancel = button("Cancel", () => dialog.close());
  let consent = {};

  const changes = () =>
    Object.entries(valuesOf(form)).filter(([name, value]) => value !== first[name]);

  function complain(message) {
    problem.textContent = message;
    problem.hidden = false;
    problem.scrollIntoView();
  }

  // The key is stopped, since a browser lets a page refuse only the first `cancel` of two.
  function keepTyped(event) {
    if ((event.key && event.key !== "Escape") || !changes().length) return;
    event.preventDefault();
    complain(`You have unsaved changes. Press ${action} to keep them, or Cancel to discard them.`);
  }

  async function onsubmit(event) {
    event.preventDefault();
    const blank = [...form.querySelectorAll("[required]")].find(({ value }) => !value.trim());
    if (blank) {
      blank.focus();
      return complain(`Write the ${blank.labels[0].firstChild.textContent.toLowerCase()} first.`);
    }
    confirm.disabled = true;
    try {
      await submit({ values: valuesOf(form), changed: Object.fromEntries(changes()), consent });
      dialog.close();
    } catch (error) {
      consent = { ...consent, ...error.consent };
      confirm.textContent = CONSENTS[Object.keys(error.consent ?? {})[0]] ?? action;
      confirm.disabled = false;
      complain(error.message);
    }
    reload();
  }

  const footer = h("footer", cancel, confirm);
  const header = h("header", h("h2", title), project && h("p.muted", `In ${project}`));
  const form = h("form", { onsubmit }, header, content, problem, footer);
  const first = valuesOf(form);
  const events = { onkeydown: keepTyped, oncancel: keepTyped, onclose: () => dialog.remove() };
  const dialog = h("dialog", { "aria-label": title, ...events }, form);
  document.body.appendChild(dialog).showModal();
}

/** A double click's second half, or a key that is held, would hit whatever the first brought up. */
export function ignoreRepeats() {
  function ignore(event) {
    const isRepeat = event.detail > 1 || (event.repeat && event.key === "Enter");
    if (!isRepeat || !event.target.closest("button, a:not(.pager a), .check")) return;
    event.preventDefault();
    event.stopPropagation();
  }
  for (const type of ["click", "keydown"]) addEventListener(type, ignore, { capture: true });
}

export const field = (label, control) => h("label.field", h("span", label), control);

export const textField = (label, name, value, attributes = {}) =>
  field(label, h("textarea", { name, rows: 3, ...attributes }, value));

export const checkField = (label, name, checked) =>
  h("label.check", h("input", { type: "checkbox", name, checked }), label);
