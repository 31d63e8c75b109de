// The search box, and its answer: what an agent would be told, apart from what is only near.

import { send } from "../api.js";
import { toast } from "../dialogs.js";
import { h } from "../dom.js";
import { counted, words } from "../format.js";
import { badge, card, chip, filter, meta, notes, pager, projectOf } from "../parts.js";
import { go, refined, route } from "../route.js";
import { failureRow, fileRow, fixRow, lessonRow, reflectionRow, relevant } from "../rows.js";
import { storyLink } from "../work.js";

const STATES = ["verified", "unverified", "disputed", "retired"];
/** A longer text stays in this browser tab, and the address holds only its key. */
const LONGEST_IN_ADDRESS = 300;
const LONGEST = 2 * 2 ** 20;

export const isSearch = ({ query, pasted }) => Boolean(query || pasted);

const textOf = ({ query, pasted }) => query ?? sessionStorage.getItem(`pasted-${pasted}`);

function addressOf(text) {
  if (text.length <= LONGEST_IN_ADDRESS) return refined({ query: text, pasted: null });
  const pasted = Date.now();
  const keep = () => sessionStorage.setItem(`pasted-${pasted}`, text);
  try {
    keep();
  } catch {
    sessionStorage.clear(); // Earlier logs have filled it.
    keep();
  }
  return refined({ query: null, pasted });
}

export function search(place, filters) {
  const { state, rootCause, role, offset } = filters;
  const query = textOf(filters);
  if (query) return send("search", { ...place, state, rootCause, role, offset, query });
  return {
    roles: [],
    notes: ["The text that was searched for is not in this tab. Paste it again."],
  };
}

export function searchForm({ roles }, { rootCauses }) {
  const box = h(
    "textarea",
    {
      id: "query",
      role: "searchbox",
      rows: 1,
      spellcheck: "false",
      placeholder: "Paste an error, or type some words or an id",
      "aria-label": "Search",
      onkeydown(event) {
        if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
        event.preventDefault();
        event.target.form.requestSubmit();
      },
    },
    textOf(route().filters),
  );
  function onsubmit(event) {
    event.preventDefault();
    const { value } = event.target.elements.query;
    if (value.length <= LONGEST) return go(addressOf(value.trim()));
    toast("That is over the limit of 2 MB. Paste the part that holds the error.", "bad");
  }
  const choices = (values, text) => values.map((value) => [value, text(value)]);
  return h(
    "form.search",
    { role: "search", onsubmit },
    box,
    h("button.primary", { id: "search" }, "Search"),
    roles.length > 0 && [
      filter("state", "State", choices(STATES, words)),
      filter("rootCause", "Root cause", choices(rootCauses, words)),
      filter("role", "Role", choices(roles, String)),
    ],
  );
}

export const answer = (data, overview) => [
  notes(data.notes),
  data.told && [told(data, overview), near(data, overview)],
];

function told({ told, projects }, { project }) {
  const { applicableLessons, matches, fixes, suggestedApproaches, approachesToAvoid } = told;
  const isRecalled = matches.length + fixes.length > 0;
  const lesson = ({ id, state, file, project, relevance }, place) =>
    h(
      "li",
      h("strong", storyLink(id, applicableLessons[place])),
      meta(
        file ? badge("file", "good", "In the repository") : badge(state),
        projectOf({ project }),
        file,
        relevant(relevance),
      ),
    );
  const fix = ({ id, kind, text, worked, failed }) =>
    h(
      "li",
      h(kind === "edit" ? "code.verbatim" : "strong", storyLink(id, text)),
      meta(
        chip(`${words(kind)} fix`),
        projectOf({ project: projects[id] }),
        `worked ${worked} of ${worked + failed}`,
      ),
    );
  const listed = (title, texts) =>
    texts.length > 0 &&
    h(
      "div.lesson",
      h("h3", title),
      texts.map((text) => h("p.text", text)),
    );
  const approaches = suggestedApproaches.slice(fixes.length ? 1 : 0); // The best fix is first.
  const agent = project ? "an agent in this project" : "an agent that searches every project";
  const panel = card(
    isRecalled ? "What the agent is told" : "The agent is told nothing",
    [`The answer of `, h("code", "reflexion_query"), ` to ${agent}. Filters do not change it.`],
    isRecalled && h("ul.rows.links", matches.map(lesson), fixes.map(fix)),
    listed("To try", approaches),
    listed("To avoid", approachesToAvoid),
  );
  panel.id = "told";
  return panel;
}

function near(data, overview) {
  const { ids, files, lessons, reflections, fixes, failures, relevance, total } = data;
  const rows = new Map([
    ...files.map((each) => [each.id, fileRow(each, relevance[each.id])]),
    ...lessons.map((each) => [each.id, lessonRow(each, relevance[each.id])]),
    ...reflections.map((each) => [each.id, reflectionRow(each, overview, relevance[each.id])]),
    ...fixes.map((each) => [each.fix.id, fixRow(each, overview)]),
    ...failures.map((each) => [each.id, failureRow(each, each.error, overview)]),
  ]);
  return (
    total > 0 &&
    card(
      `${counted(total, "record")} not told`,
      "The nearest of the rest, and all that have these words or this error.",
      h(
        "ul.rows.links",
        ids.map((id) => rows.get(id)),
      ),
      pager(data),
    )
  );
}
