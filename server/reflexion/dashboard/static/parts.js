// The pieces that every tab is made of.

import { h } from "./dom.js";
import { ago, counted, exactly, number, words } from "./format.js";
import { go, href, refined, route } from "./route.js";

const TONES = {
  good: ["verified", "success", "succeeded", "approved", "accepted", "high"],
  warn: ["disputed", "retry", "revise", "escalated", "exhausted", "needs_review", "review"],
  bad: ["escalate", "abandoned", "rejected", "critical"],
  accent: ["open", "broken_down"],
};

const [SHORT_LINES, SHORT_CHARS] = [8, 500];

export const toneOf = (name) => Object.keys(TONES).find((t) => TONES[t].includes(name)) ?? "plain";

export const badge = (name, tone = toneOf(name), text = words(name)) =>
  h(`span.badge.${tone}`, text);

export const chip = (text) => h("span.chip", text);

/** Shown only while the page holds several projects' records. */
export const projectOf = ({ project }) => h("span.chip.project", { title: "Project" }, project);

export const time = (moment) =>
  h("time", { datetime: moment, title: exactly(moment) }, ago(moment));

export const button = (text, onclick, kind = "plain") =>
  h(`button.${kind}`, { type: "button", onclick }, text);

export const heading = (title, subtitle, ...controls) =>
  h("div.heading", h("div", h("h1", title), h("p.muted", subtitle)), h("div.controls", controls));

export const card = (title, hint, ...content) =>
  h("section.card", h("header", h("h2", title), hint && h("p.muted", hint)), content);

/** A line of small facts. */
export const meta = (...items) =>
  h(
    "div.meta",
    items.flat().map((item) => (item && typeof item === "string" ? h("span", item) : item)),
  );

/** Labels with their values. One with nothing to say is left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    Object.entries(pairs).map(([label, value]) => value && [h("dt", label), h("dd", value)]),
  );

export const empty = (title, ...text) => h("div.empty", h("h3", title), h("p.muted", text));

export const notes = (texts) => texts.map((text) => h("p.note", text));

export const output = (text) => text && h("pre", { tabindex: 0 }, text);

/** A long output opens with the lines that state its error. */
export function errorOutput({ id, error }, statement) {
  const lines = error.split("\n").length;
  if (lines <= SHORT_LINES && error.length <= SHORT_CHARS) return output(error);
  const whole = `The whole output, ${counted(lines, "line")}`;
  return [output(statement), folded(`output-${id}`, whole, output(error))];
}

/** With its id, it stays unfolded when the page is drawn again. */
export const folded = (id, summary, ...content) =>
  h("details", { id }, h("summary", summary), content);

/** A link to the whole of a list, unless all of it is shown. */
export const more = (shown, total, noun, address) =>
  total > shown && h("a.more", { href: address }, `All ${number(total)} ${noun} →`);

/** A choice that sets one filter. */
export const filter = (name, label, choices) =>
  h(
    "select",
    {
      id: name,
      "aria-label": label,
      onchange: ({ target }) => go(refined({ [name]: target.value })),
    },
    options([["", `Any ${label.toLowerCase()}`], ...choices], route().filters[name]),
  );

export const options = (choices, current) =>
  choices.map(([value, text]) => h("option", { value, selected: value === current }, text));

/** Links that set one filter. `choices` maps each value to its label. */
export function segments(label, name, choices, { current, to = refined } = {}) {
  const links = Object.entries(choices).map(([value, text]) =>
    h(
      "a",
      {
        id: `${name}-${value}`,
        href: to({ [name]: value }),
        "aria-current": value === (current ?? route().filters[name] ?? "") && "true",
      },
      text,
    ),
  );
  return h("div.segments", { role: "group", "aria-label": label }, links);
}

/** A tab's lists. Each has filters of its own, so none is carried over. */
export const shelves = (choices) =>
  segments("Shelf", "shelf", choices, { to: (filters) => href(location.pathname, filters) });

/** `gone` rows of this page no longer pass its filter, so the next page begins that much sooner. */
export function pager({ total, pageSize }, gone = 0) {
  const offset = Number(route().filters.offset ?? 0);
  const step = (text, to) => h("a.button", { id: text, href: refined({ offset: to }) }, text);
  const end = Math.min(offset + pageSize - gone, total);
  const rows = offset < end ? `${number(offset + 1)}–${number(end)}` : "None left here,";
  return (
    (end < total || offset > 0) &&
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      h("span.muted", `${rows} of ${number(total)}`),
      offset > 0 && step("Previous", Math.max(offset - pageSize, 0)),
      end < total && step("Next", end),
    )
  );
}
