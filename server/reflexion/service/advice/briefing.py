"""What a conversation is told at its start: the only advice that comes before the mistake."""

import re
from collections import defaultdict
from collections.abc import Set
from dataclasses import replace
from datetime import datetime

from pydantic import Field

from reflexion.service.advice.playbook import proven_lessons
from reflexion.service.advice.wording import (
    LESSON_CHARS,
    Message,
    Quote,
    from_file,
    quoted,
    remark,
)
from reflexion.service.base.arguments import Request, Result
from reflexion.service.base.workspace import SWITCHED_OFF, Project, Workspace
from reflexion.service.lessons.files import LessonFile, asked_about, files_of
from reflexion.service.lessons.fix_text import as_a_rule
from reflexion.service.lessons.fixes import consistent, setup_of, standing, withheld
from reflexion.service.lessons.terms import Sort, silences, sort_of
from reflexion.service.sessions.conversation import Conversation, MemoKind
from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion.text.shorten import clip
from reflexion_store import Store
from reflexion_store.records import AcceptedLesson, Fix

BRIEFING_CHARS = 600
MOST_WAYS = 4
FOUND_BY = 2
"""So many conversations each had to find a way of running a job."""
MET_BY, MOST_HABITS, HABIT_CHARS = 3, 10, 150
"""So many conversations met a lint rule or a compiler error. The costliest share one line."""
RECENT = 12
"""What none of the last so many conversations met or followed is no longer told."""
HABITS = "Errors that keep coming back here: {}."

_OCCASIONAL = (CauseKind.GIT, CauseKind.ERROR, CauseKind.GLOB, CauseKind.FILE)
_PLACE = re.compile(r"\A\S*?:\d++(?::\d++)?:? |\[\*\] ")


class Briefing(Result):
    text: str = Field(description="What the next conversation will be told. It may be empty.")
    pinned: list[AcceptedLesson] = []
    files: list[LessonFile] = Field([], description="The pinned ones of this checkout.")
    left_out: int = Field(0, description="How many lessons and fixes did not fit.")


def briefing(workspace: Workspace, request: Request) -> Briefing:
    project = asked_about(workspace, request.project)
    if not project.settings.enabled:
        return Briefing(text="", notes=[SWITCHED_OFF])
    quotes = _quotes(workspace.store, project)
    text, told = quoted(quotes, BRIEFING_CHARS)
    left_out = len(quotes) - len(told)
    note = (
        f"{left_out} of {len(quotes)} did not fit in {BRIEFING_CHARS} characters. "
        "`reflexion edit` shortens a lesson, and `unpin` or `retire` makes room."
    )
    lessons = workspace.store.lessons.all(pinned=True, retired=False)
    pinned = [each for each in lessons if project.can_read(each, "project")]
    files, notes = files_of(project).pinned(), [note] if left_out else []
    return Briefing(text=text, pinned=pinned, files=files, left_out=left_out, notes=notes)


def brief(conversation: Conversation, known: Set[str]) -> Message:
    return remark(_quotes(conversation.store, conversation.project), known, BRIEFING_CHARS)


def brief_from_files(project: Project) -> Message:
    """What can still be said when the store cannot be read."""
    quotes = [from_file(each.file, each.text) for each in files_of(project).pinned()]
    return remark(quotes, set(), BRIEFING_CHARS)


def _quotes(store: Store, project: Project) -> list[Quote]:
    """A conversation in no project is not given every project's."""
    accepted, verified = proven_lessons(store, replace(project, is_known=True))
    pinned = [each for each in accepted if each.pinned]
    said = {each.source_id for each in pinned}
    shelf = files_of(project)

    def unless_shared(record_id: str, text: str, quote: Quote) -> Quote:
        file = shelf.in_place_of(record_id, text)
        return from_file(file.file, file.text) if file else quote

    since = _recent_start(store, project.name)
    fixes = [fix for fix in _ways(store, project, since) if fix.id not in said]
    ways = [(fix.id, Quote(f"way:{fix.id}", as_a_rule(fix))) for fix in fixes]
    habits = _habits(store, project.name, since)
    others = [(each.id, each.text) for each in accepted if not each.pinned]
    others += [(each.id, each.lesson) for each in verified if each.id not in said]
    quotes = [
        *(unless_shared(each.id, each.text, Quote(each.id, each.text)) for each in pinned),
        *(from_file(each.file, each.text) for each in shelf.pinned()),
        *(unless_shared(key, way.text, way) for key, way in ways[:MOST_WAYS]),
        *(unless_shared(key, text, Quote(key, clip(text, LESSON_CHARS))) for key, text in others),
        *([Quote("habits", habits)] if habits else []),
    ]
    distinct: dict[str, Quote] = {}
    for each in quotes:  # Two fixes can be one rule, and only one of them is the pin's source.
        distinct.setdefault(each.text, each)
    return list(distinct.values())


def _ways(store: Store, project: Project, since: datetime | None) -> list[Fix]:
    """The fixes that two conversations each had to find, and that are still needed or followed."""
    by_cause = defaultdict(list)
    for fix in store.fixes.to_run(project.name):
        if _holds_every_time(fix) and not withheld(fix, project.root):
            by_cause[fix.job, fix.cause].append(fix)
    ways = [
        max(fixes, key=standing)
        for fixes in by_cause.values()
        if len({each for fix in fixes for each in fix.conversations}) >= FOUND_BY
    ]
    ways = [each for each in ways if not since or _last_wanted(each) >= since]
    # Of two that contradict each other, the one that worked last is today's.
    ways = list(consistent(sorted(ways, key=_last_wanted, reverse=True)))
    return sorted(ways, key=lambda fix: (_is_in_use(fix, since), fix.worked), reverse=True)


def _last_wanted(fix: Fix) -> datetime:
    return max(filter(None, (fix.created_at, fix.needed_at, fix.used_at)))


def _is_in_use(fix: Fix, since: datetime | None) -> bool:
    """Agents that heed the briefing stop meeting the cause, and only follow the fix."""
    used, needed = fix.used_at, fix.needed_at or fix.created_at
    return bool(used and used > needed and (not since or used >= since))


def _holds_every_time(fix: Fix) -> bool:
    """What answers one moment, such as a fetch or a formatter, is no way to run the job."""
    if fix.cause.partition(":")[0] in _OCCASIONAL:
        return False
    return all(sort_of(each) not in (Sort.FORMATTER, Sort.FETCH) for each in setup_of(fix))


def _recent_start(store: Store, project: str) -> datetime | None:
    """When the last few conversations began, or None if there have not been so many."""
    started = store.memos.latest(RECENT, project=project, kind=MemoKind.STARTED)
    return started[-1].created_at if len(started) == RECENT else None


def _habits(store: Store, project: str, since: datetime | None) -> str:
    """One line of the lint rules and compiler errors that keep coming back, in their own words."""
    rows = store.struggles.recurring(project, (CauseKind.LINT, CauseKind.COMPILE), met_by=MET_BY)
    rows = [row for row in rows if not since or datetime.fromisoformat(row["last_met"]) >= since]
    failures = {e.id: e for e in store.failures.among(r["failure_id"] for r in rows[:MOST_HABITS])}
    habits: list[str] = []
    for row in rows[:MOST_HABITS]:
        stated = causes_of(failures[row["failure_id"]].error)
        cause = next((e for e in stated if e.key == row["cause"] and not e.is_vague), None)
        for words in _wordings(cause) if cause else ():
            if len(HABITS.format("; ".join([*habits, words]))) <= HABIT_CHARS:
                habits.append(words)
                break
    return HABITS.format("; ".join(habits)) if habits else ""


def _wordings(cause: Cause) -> list[str]:
    """The fullest first. A rule's name, such as E501, says little without its message."""
    message = " ".join(_PLACE.sub("", cause.scene.partition("\n")[0]).split())
    is_fuller = cause.kind is CauseKind.LINT and cause.name in message and message.count(" ") > 2
    return [message, cause.name] if is_fuller and not silences(message) else [cause.name]
