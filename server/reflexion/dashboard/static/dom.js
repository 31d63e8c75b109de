// Builds elements. A string always becomes a text node, so stored text can never become markup.

/** `h("p.muted", {title: "…"}, "text", child)`. Attributes are optional; `onclick` listens. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** Without what `condition && child` leaves behind. A number must be made text first. */
export const present = (children) => children.flat(Infinity).filter(Boolean);

export const byId = (id) => document.getElementById(id);

/** Hands a share, from 0 to 1, to the style sheet. */
export function sized(element, share) {
  element.style.setProperty("--share", share);
  return element;
}
