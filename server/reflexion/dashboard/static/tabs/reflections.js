// Reflections: all that the store and the repository hold, a shelf for each kind.

import { read } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { card, empty, heading, more, notes, pager, shelves } from "../parts.js";
import { href, route } from "../route.js";
import { failureRow, fileRow, fixRow, lessonRow, reflectionRow } from "../rows.js";
import { buffer, taskLink } from "../work.js";
import { answer, isSearch, search, searchForm } from "./search.js";

const TITLE = "Reflections";
const SHELVES = {
  "": "All",
  lessons: "Lessons",
  fixes: "Fixes",
  pending: "Pending",
  buffer: "Buffer",
};
const ASIDE = 4;

/** Each shelf's rows, by the name of its call. */
const KINDS = {
  reflections: {
    nouns: ["reflection", "reflections"],
    none: "Try fewer filters.",
    rows: (data, overview) => data.reflections.map((each) => reflectionRow(each, overview)),
  },
  fixes: {
    nouns: ["fix", "fixes"],
    hint: "What got past a failure.",
    none: "One is kept when a failed command passes.",
    rows: (data, overview) => data.fixes.map((each) => fixRow(each, overview)),
  },
  pending: {
    nouns: ["pending error", "pending errors"],
    hint: "These have neither a fix nor a reflection.",
    none: "Every failure has one or the other.",
    rows: ({ failures, statements, times }, overview) =>
      failures.map((each) => failureRow(each, statements[each.id], overview, times[each.id])),
  },
  lessons: {
    nouns: ["lesson", "lessons"],
    hint: "Your rules, and what is accepted, pinned or in the repository.",
    none: "Pin a fix or a reflection, or accept a pattern.",
    rows: ({ lessons, files }, overview) => [
      ...lessons.map((each) => lessonRow(each)),
      ...files.map((each) => fileRow(each)),
    ],
  },
};

export default {
  title: TITLE,
  async load({ place, filters: { shelf, ...filters } }) {
    if (shelf === "buffer") return read("task", place);
    if (shelf in KINDS) return read(shelf, { ...place, offset: filters.offset });
    if (isSearch(filters)) return search(place, filters);
    const lists = Object.keys(KINDS).map(async (name) => [
      name,
      await read(name, name === "reflections" ? { ...place, ...filters } : place),
    ]);
    return Object.fromEntries(await Promise.all(lists));
  },
  draw(data, overview) {
    const subtitle = "What your agents have learned. Open one to see its story, or to correct it.";
    return [heading(TITLE, subtitle, shelves(SHELVES)), content(data, overview)];
  },
};

function content(data, overview) {
  const { shelf, ...filters } = route().filters;
  if (shelf === "buffer") return bufferShelf(data);
  if (shelf in KINDS) return list(shelf, data, overview, { isPaged: true });
  if (isSearch(filters)) return [searchForm(data, overview), answer(data, overview)];

  // With hooks alone there may be no reflection, and what there is takes the first place.
  const hasAny = (name) => data[name].total || data[name].roles?.length;
  const first = Object.keys(KINDS).find(hasAny) ?? "fixes";
  const aside = ["fixes", "lessons", "pending"].filter((name) => name !== first);
  return [
    searchForm(data.reflections, overview),
    h(
      "div.columns",
      list(first, data[first], overview, { isPaged: first === "reflections" }),
      h(
        "div.stack.aside",
        aside.map((name) => list(name, data[name], overview, { most: ASIDE })),
      ),
    ),
  ];
}

function list(name, data, overview, { isPaged, most }) {
  const { nouns, hint, none, rows } = KINDS[name];
  const shown = rows(data, overview).slice(0, most);
  return card(
    `${number(data.total)} ${nouns[data.total === 1 ? 0 : 1]}`,
    hint,
    notes(data.notes),
    shown.length ? h("ul.rows.links", shown) : !data.total && h("p.muted", none),
    isPaged
      ? pager(data)
      : more(shown.length, data.total, nouns[1], href("/reflections", { shelf: name })),
  );
}

const bufferShelf = (data) =>
  data.buffer.length
    ? card("Buffer", ["What the next attempt is told: ", taskLink(data.task)], buffer(data.buffer))
    : h("section.card", empty("The buffer is empty", "It fills when an attempt at a task fails."));
