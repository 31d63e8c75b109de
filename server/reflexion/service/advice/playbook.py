"""The playbook: a project's few proven lessons, as a section of the file that its agents read."""

import re
from pathlib import Path

from pydantic import Field

from reflexion.service.base.arguments import Request, Result
from reflexion.service.base.files import replace_section
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.lessons.accepted import Accepted, every_accepted
from reflexion.service.lessons.lesson import Lesson
from reflexion.service.lessons.reflections import ReflectionLesson
from reflexion.text.clean import one_line
from reflexion.text.regex import regex
from reflexion.text.shorten import clip
from reflexion_store import Store
from reflexion_store.records import State

BEGIN, END = "<!-- reflexion:begin -->", "<!-- reflexion:end -->"
DEFAULT_BUDGET = 4000
VERIFIED_SHOWN = 10
ROLES_SHOWN = 12

_HEADING = [
    "## Lessons from past work",
    "",
    "Kept by `reflexion playbook`. Edits between the markers are overwritten.",
]
_MARKUP = regex(
    r"(?P<escaped>\\[\\`@<\[(])"
    r"|(?P<span>(?P<ticks>`{1,500}+)(?:[^`]++|(?!(?P=ticks)(?!`))`++){1,500}+(?P=ticks))"
    r"|(?P<stray>`++)"
    r"|(?P<mention>(?<![^\W_])@[^\s`]++)"
    r"|(?P<comment><!--)"
    r"|(?P<opener>[<\[]|(?<=\])\()"
    r"|(?P<address>://|(?i:www)\.)"
    r"|(?P<gap>  ++)"
)
_RUNS_INTO_CODE = regex(r"[^\s`@]*+[`@]")


class PlaybookRequest(Request):
    budget: int = Field(DEFAULT_BUDGET, ge=300, description="Characters, the markers included.")


class Playbook(Result):
    text: str
    lessons: int
    changed: bool = False


def playbook(workspace: Workspace, request: PlaybookRequest) -> Playbook:
    """Lessons have first call on the budget, then the metrics, then the roles."""
    store, project = workspace.store, workspace.project(request.project)
    accepted, verified = proven_lessons(store, project)
    rules = [_item(f"**{each.id}** {_line(each.text)}") for each in accepted]
    rules += [_item(f"{_line(each.text)} (verified)") for each in verified]

    room = request.budget - len("\n".join([BEGIN, *_HEADING, END])) - 1
    lessons, room = _fitting(["", *(rules or ["No lesson is accepted or verified yet."])], 1, room)
    metrics, room = _fitting(["", "### Project metrics", "", _metrics(store, project)], 3, room)
    roles, room = _fitting(["", "### Role state", "", *_roles(store, project)], 3, room)

    shown = sum(line in rules for line in lessons)
    left_out = f"{len(rules) - shown} lessons did not fit in {request.budget} characters."
    return Playbook(
        text="\n".join([*_HEADING, *lessons, *roles, *metrics]),
        lessons=shown,
        notes=[f"{left_out} Raise the budget to show them."] if shown < len(rules) else [],
    )


def write_playbook(workspace: Workspace, request: PlaybookRequest, file: Path) -> Playbook:
    book = playbook(workspace, request)
    changed = replace_section(file, book.text, begin=BEGIN, end=END)
    return book.model_copy(update={"changed": changed})


def proven_lessons(store: Store, project: Project) -> tuple[list[Accepted], list[Lesson]]:
    """The accepted lessons, and the verified reflections that none of those stands for."""
    scope = project.within("project")
    own = (project.name, *project.naming().strays)  # A neighbour's rules wait for their error.
    accepted = [
        each
        for each in every_accepted(store, project)
        if not each.withheld and (each.record.is_global or not scope or each.project in own)
    ]
    covered = store.links.pluck("from_id", (each.id for each in accepted), by="to_id")
    records = store.reflections.latest(10 * VERIFIED_SHOWN, project=scope, state=State.VERIFIED)
    records.sort(key=lambda each: -each.occurrences)
    lessons = (ReflectionLesson.of(each, project.settings.min_confidence) for each in records)
    verified: list[Lesson] = [e for e in lessons if e.id not in covered and not e.withheld]
    return sorted(accepted, key=lambda each: int(each.id[1:])), verified[:VERIFIED_SHOWN]


def _fitting(lines: list[str], heading: int, room: int) -> tuple[list[str], int]:
    """The heading's lines and as many others as fit, or nothing; and the room that is left."""
    kept = lines[:heading]
    for line in lines[heading:]:
        if len("\n".join([*kept, line])) < room:
            kept.append(line)
    return (kept, room - len("\n".join(kept)) - 1) if len(kept) > heading else ([], room)


def _metrics(store: Store, project: Project) -> str:
    figures = store.figures(project.within("project"))
    by_state, met = figures.reflections_by("state"), figures.activity("failures")
    return (
        f"Reflections: {sum(by_state.values())} ({by_state.get(State.VERIFIED, 0)} verified). "
        f"Failures: {met.failures} ({met.repeats / max(met.failures, 1):.0%} repeats)."
    )


def _roles(store: Store, project: Project) -> list[str]:
    return [
        _item(f"{_line(e['role'])}: last in cycle {e['cycle']}; reflections: {e['reflections']}")
        for e in store.figures(project.within("project")).roles()[:ROLES_SHOWN]
    ]


def _item(line: str) -> str:
    """In a list's item, Claude Code imports a ` @path` even from a code span. In a quote, not."""
    return f"- > {line}" if " @" in line else f"- {line}"


def _line(text: str) -> str:
    """Stored text as one line that can neither fake a marker nor import a file with `@path`."""
    line = _MARKUP.sub(_defused, clip(one_line(text).strip(), 500))
    return line.replace("<!-- reflexion:", "&lt;!-- reflexion:")


def _defused(found: re.Match[str]) -> str:
    """A code span stays as it was written, and any other `@path` is put into one."""
    markup, before, after = found[0], found.string[: found.start()], found.string[found.end() :]
    match found.lastgroup:
        case "mention":  # Backticks that touch would count as one longer run.
            return f"{' ' * before.endswith('`')}`{markup}`{' ' * after.startswith('`')}"
        case "stray":
            return markup.replace("`", r"\`")
        case "comment":
            return "&lt;!--"
        case "gap":
            return " "
        # A tag, a link or an address could swallow a backtick, and so turn a span inside out.
        case "opener" if "@" in after:
            return f"\\{markup}"
        case "address" if "@" in after:
            return f"{markup[:-1]}\\{markup[-1]}" if _RUNS_INTO_CODE.match(after) else markup
    return markup
