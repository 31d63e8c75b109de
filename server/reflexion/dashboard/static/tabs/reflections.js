// Reflections: the whole store, searched as an agent's recall searches it, and the buffer.

import { read } from "../api.js";
import { options } from "../dialogs.js";
import { h } from "../dom.js";
import { counted, percent, words } from "../format.js";
import {
  badge,
  card,
  chip,
  empty,
  heading,
  meta,
  meter,
  notes,
  pager,
  segments,
  time,
} from "../parts.js";
import { go, href, refined, route } from "../route.js";
import { buffer, storyLink, taskLink } from "../work.js";

const TITLE = "Reflections";
const STATES = ["verified", "unverified", "disputed", "retired"];
const SHELVES = { "": "All", buffer: "Buffer", pending: "Pending" };

export default {
  title: TITLE,
  load({ place, filters: { shelf, offset, ...filters } }) {
    if (shelf === "buffer") return read("task", place);
    if (shelf === "pending") return read("pending", { ...place, offset });
    return read("reflections", { ...place, ...filters, offset });
  },
  draw(data, overview) {
    const shelf = { buffer: bufferShelf, pending: pendingShelf }[route().filters.shelf] ?? store;
    const subtitle = "What your agents have learned. Open one to see its story, or to correct it.";
    return [heading(TITLE, subtitle, segments("Shelf", "shelf", SHELVES)), shelf(data, overview)];
  },
};

function store(data, overview) {
  const { query } = route().filters;
  const rows = [
    ...data.files.map((file) => fileRow(file, data.relevance[file.id])),
    ...data.lessons.map((lesson) => lessonRow(lesson, data.relevance[lesson.id])),
    ...data.reflections.map((each) => reflectionRow(each, data.relevance[each.id], overview)),
  ];
  const found = data.isRecalled
    ? ["Recalled", "What an agent is handed for this text, best first."]
    : ["Nothing is recalled", "An agent is told nothing for this text. These are the nearest."];
  const [title, hint] = query ? found : [counted(data.total, "reflection")];
  const none = empty("No reflections", "Try other words, or fewer filters.");
  return [
    search(data, overview),
    notes(data.notes),
    card(title, hint, rows.length ? h("ul.rows.links", rows) : none, !query && pager(data)),
  ];
}

function search({ roles }, { rootCauses }) {
  const { filters } = route();
  const onchange = ({ target }) => target.form.requestSubmit();
  const choice = (name, label, values, text) =>
    h(
      "select",
      { id: name, name, "aria-label": label, onchange },
      options(
        [["", `Any ${label.toLowerCase()}`], ...values.map((value) => [value, text(value)])],
        filters[name],
      ),
    );
  function onsubmit(event) {
    event.preventDefault();
    const values = Object.fromEntries(new FormData(event.target));
    go(refined({ ...values, query: values.query.trim() }));
  }
  return h(
    "form.search",
    { role: "search", onsubmit },
    h("input", {
      id: "query",
      name: "query",
      type: "search",
      value: filters.query,
      maxlength: 4000,
      placeholder: "Paste an error, or describe the problem",
      "aria-label": "Search",
    }),
    choice("state", "State", STATES, words),
    choice("rootCause", "Root cause", rootCauses, words),
    choice("role", "Role", roles, String),
    h("button.primary", { id: "search" }, "Search"),
  );
}

const score = (label, share, tone) =>
  h("div.score", h("span.muted", label), h("strong", percent(share)), meter(share, tone));

const reason = ({ lesson, whyItFailed, whatWorked }) =>
  [whyItFailed, whatWorked].find((text) => !lesson.includes(text));

const reflectionRow = (reflection, relevance, { project }) =>
  h(
    `li.reflection.${reflection.state}`,
    h(
      "div",
      h("strong.clamp", storyLink(reflection.id, reflection.lesson)),
      h("p.clamp.muted", reason(reflection)),
      meta(
        badge(reflection.state),
        chip(reflection.outcome === "success" ? "From a success" : words(reflection.rootCause)),
        reflection.role,
        !project && reflection.project,
        reflection.occurrences > 1 && `seen ${reflection.occurrences} times`,
        time(reflection.createdAt),
      ),
    ),
    relevance == null
      ? score("Confidence", reflection.confidence)
      : score("Relevance", relevance, "good"),
  );

const lessonRow = (lesson, relevance) =>
  h(
    "li.reflection",
    h(
      "div",
      h("strong.clamp", storyLink(lesson.id, lesson.text)),
      meta(badge("accepted", "good", `Lesson ${lesson.id}`), lesson.theme),
    ),
    score("Relevance", relevance, "good"),
  );

const fileRow = ({ text, file }, relevance) =>
  h(
    "li.reflection",
    h("div", h("strong.clamp", text), meta(badge("file", "good", "In the repository"), file)),
    score("Relevance", relevance, "good"),
  );

const bufferShelf = (data) =>
  data.buffer.length
    ? card("Buffer", ["What the next attempt is told: ", taskLink(data.task)], buffer(data.buffer))
    : h("section.card", empty("The buffer is empty", "It fills when an attempt at a task fails."));

const pendingShelf = (data) =>
  card(
    counted(data.total, "pending failure"),
    ["Nobody has reflected on these yet. ", h("code", "reflexion generate --pending"), " does."],
    h("ul.rows.links", data.failures.map(failureRow)),
    pager(data),
  );

const failureRow = (failure) =>
  h(
    "li",
    h("strong.clamp", h("a", { href: href(`/reflections/${failure.id}`) }, failure.task)),
    h("code.clamp.muted", failure.error),
    meta(failure.role, failure.flaky && badge("flaky", "warn"), time(failure.createdAt)),
  );
