// Asks before a change, and says what came of it.

import { byId, h } from "./dom.js";
import { button } from "./parts.js";

const TOAST_MS = 6000;

export function toast(text, tone = "good") {
  const shown = byId("toasts").appendChild(h(`p.toast.${tone}`, text));
  setTimeout(() => shown.remove(), TOAST_MS);
}

/** Opens a form. It closes once `submit(values)` succeeds, and else shows the error. */
export function ask({ title, content, action, kind = "primary", submit }) {
  const problem = h("p.note.bad", { role: "alert", hidden: true });
  const confirm = h(`button.${kind}`, action);
  const cancel = button("Cancel", () => dialog.close());

  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
      dialog.close();
    } catch (error) {
      problem.textContent = error.message;
      problem.hidden = confirm.disabled = false;
    }
  }

  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("form", { onsubmit }, h("h2", title), content, problem, h("footer", cancel, confirm)),
  );
  document.body.appendChild(dialog).showModal();
}

export const field = (label, control) => h("label.field", h("span", label), control);

export const textField = (label, name, value, attributes = {}) =>
  field(label, h("textarea", { name, rows: 3, ...attributes }, value));

export const checkField = (label, name, checked) =>
  h("label.check", h("input", { type: "checkbox", name, checked }), label);

export const options = (choices, current) =>
  choices.map(([value, text]) => h("option", { value, selected: value === current }, text));
