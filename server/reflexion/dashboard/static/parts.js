// The pieces that every tab is made of.

import { h, sized } from "./dom.js";
import { ago, number, percent, words } from "./format.js";
import { refined, route } from "./route.js";

const TONES = {
  good: ["verified", "success", "succeeded", "approved", "accepted", "high"],
  warn: ["disputed", "retry", "revise", "escalated", "exhausted", "needs_review", "review"],
  bad: ["escalate", "abandoned", "rejected", "critical"],
  accent: ["open", "broken_down"],
};

export const toneOf = (name) => Object.keys(TONES).find((t) => TONES[t].includes(name)) ?? "plain";

export const badge = (name, tone = toneOf(name), text = words(name)) =>
  h(`span.badge.${tone}`, text);

export const chip = (text) => h("span.chip", text);

export const time = (moment) =>
  h("time", { datetime: moment, title: new Date(moment).toLocaleString() }, ago(moment));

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

export const meter = (share, tone = "accent") =>
  sized(h(`span.meter.${tone}`, { role: "img", "aria-label": percent(share) }), share);

export const empty = (title, ...text) => h("div.empty", h("h3", title), h("p.muted", text));

export const notes = (texts) => texts.map((text) => h("p.note", text));

export const output = (text) => text && h("pre", { tabindex: 0 }, text);

export const folded = (summary, ...content) => h("details", h("summary", summary), content);

/** Links that set one filter. `choices` maps each value to its label. */
export function segments(label, name, choices, current = route().filters[name] ?? "") {
  const links = Object.entries(choices).map(([value, text]) =>
    h(
      "a",
      {
        id: `${name}-${value}`,
        href: refined({ [name]: value }),
        "aria-current": value === current && "true",
      },
      text,
    ),
  );
  return h("div.segments", { role: "group", "aria-label": label }, links);
}

export function pager({ total, pageSize }) {
  const offset = Number(route().filters.offset ?? 0);
  const step = (text, to) => h("a.button", { href: refined({ offset: to }) }, text);
  const end = Math.min(offset + pageSize, total);
  return (
    (total > pageSize || offset > 0) &&
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      h("span.muted", `${number(Math.min(offset + 1, end))}–${number(end)} of ${number(total)}`),
      offset > 0 && step("Previous", Math.max(offset - pageSize, 0)),
      end < total && step("Next", end),
    )
  );
}
