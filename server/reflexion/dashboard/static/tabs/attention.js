// What a person can act on, which the first page opens with.

import { editLesson, reflectButton, retireButton } from "../actions.js";
import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { badge, button, card, folded, meta, projectOf } from "../parts.js";
import { lessonBadges, row } from "../rows.js";
import { storyLink } from "../work.js";

const SHOWN = 3;

export function attention(stats, overview) {
  return h("div.board.attention", saidAgain(stats), waiting(stats, overview), failing(stats));
}

/** `total` is more than the rows where the server sends only the first. */
function list(title, hint, rows, total = rows.length) {
  const unsent = total > rows.length && h("li.muted", `and ${number(total - rows.length)} more`);
  const rest = h("ul.rows.links", rows.slice(SHOWN), unsent);
  return (
    total > 0 &&
    card(
      title,
      hint,
      h("ul.rows.links", rows.slice(0, SHOWN)),
      total > SHOWN && folded(title.replaceAll(" ", "-"), `${number(total - SHOWN)} more`, rest),
    )
  );
}

const costOf = ({ commands, sessions }) =>
  `${counted(commands, "command")} in ${counted(sessions, "session")}`;

export const causeRow = (each) =>
  h(
    "li.cause",
    h("code.clamp", storyLink(each.lessonId ?? each.fixId ?? each.failureId, each.cause)),
    meta(
      projectOf(each),
      costOf(each),
      each.lessonId || each.fixId
        ? badge("known", "good", each.lessonId ? "Has a lesson" : "Has a fix")
        : badge("unknown", "warn", each.withheld ? "Its fix is withheld" : "No fix"),
    ),
  );

const saidAgain = ({ repeatedRules }) =>
  list(
    "Rules that you had to say again",
    "Name the command or path that one is about, and the agent reads it first.",
    repeatedRules.map((rule) =>
      row(
        "again",
        rule.id,
        rule.text,
        null,
        [...lessonBadges(rule), projectOf(rule)],
        button("Edit", () => editLesson(rule)),
      ),
    ),
  );

const waiting = ({ waiting, totalWaiting }, overview) =>
  list(
    "Causes that wait for a lesson",
    ["Write one, or run ", h("code", "reflexion reflect"), " to have a model do it."],
    waiting.map(({ failureId: id, cause, project, ...cost }) =>
      row(
        "waiting",
        id,
        cause,
        null,
        [projectOf({ project }), costOf(cost)],
        reflectButton({ id, project }, cause, overview),
      ),
    ),
    totalWaiting,
  );

const failing = ({ failing, lessons }) =>
  list(
    "Advice that keeps failing",
    "Open it to reword it, or retire it.",
    failing
      .filter(({ id }) => id in lessons && lessons[id].state !== "retired")
      .map(({ id, told, ignored, failed }) =>
        row(
          "failing",
          id,
          lessons[id].text,
          null,
          [
            lessons[id].state === "disputed" && badge("disputed"),
            projectOf(lessons[id]),
            `no help in ${number(failed)} of ${counted(told, "session")}`,
            ignored > 0 && `ignored in ${number(ignored)}`,
          ],
          !lessons[id].isFile && retireButton(id, false),
        ),
      ),
  );
