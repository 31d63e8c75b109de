"""What a conversation is told at its start: the only advice that comes before the mistake."""

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import replace

from pydantic import Field

from reflexion.service.base.arguments import Request, Result
from reflexion.service.base.workspace import SWITCHED_OFF, Project, Workspace
from reflexion.service.lessons.playbook import proven_lessons
from reflexion.service.memory.fixes import as_a_rule, is_applied, is_offered
from reflexion.service.memory.lesson_files import LessonFile, asked_about, shelf_of
from reflexion.service.sessions.context import (
    LESSON_CHARS,
    Quote,
    Remark,
    from_file,
    quoted,
    remark,
)
from reflexion.service.sessions.conversation import Conversation, MemoKind
from reflexion.terminal.commands.jobs import steps_of
from reflexion.text.causes import CauseKind
from reflexion.text.shorten import clip
from reflexion_store import Store
from reflexion_store.records import Fix, FixKind, Lesson

BRIEFING_CHARS = 600
MOST_WAYS = 4
FOUND_BY = 2
"""So many conversations each had to find a way of running a job."""
RECENT, RECENT_RUNS = 12, 200
"""A way lapses unless it was needed in the last conversations, or is used in the last runs."""

_OCCASIONAL = (CauseKind.GIT, CauseKind.ERROR, CauseKind.GLOB)


class Briefing(Result):
    text: str = Field(description="What the next conversation will be told. It may be empty.")
    pinned: list[Lesson] = []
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
    files, notes = shelf_of(project).pinned(), [note] if left_out else []
    return Briefing(text=text, pinned=pinned, files=files, left_out=left_out, notes=notes)


def brief(conversation: Conversation, known: Set[str]) -> Remark:
    return remark(_quotes(conversation.store, conversation.project), known, BRIEFING_CHARS)


def brief_from_files(project: Project) -> Remark:
    """What can still be said when the store cannot be read."""
    quotes = [from_file(each.file, each.text) for each in shelf_of(project).pinned()]
    return remark(quotes, set(), BRIEFING_CHARS)


def _quotes(store: Store, project: Project) -> list[Quote]:
    """A conversation in no project is not given every project's."""
    accepted, verified = proven_lessons(store, replace(project, is_known=True))
    pinned = [each for each in accepted if each.pinned]
    said = {each.source_id for each in pinned}
    shelf = shelf_of(project)

    def unless_shared(record_id: str, text: str, quote: Quote) -> Quote:
        file = shelf.in_place_of(record_id, text)
        return from_file(file.file, file.text) if file else quote

    ways = [(fix.id, way) for fix, way in _ways(store, project.name) if fix.id not in said]
    others = [(each.id, each.text) for each in accepted if not each.pinned]
    others += [(each.id, each.lesson) for each in verified if each.id not in said]
    quotes = [
        *(unless_shared(each.id, each.text, Quote(each.id, each.text)) for each in pinned),
        *(from_file(each.file, each.text) for each in shelf.pinned()),
        *(unless_shared(key, way.text, way) for key, way in ways[:MOST_WAYS]),
        *(unless_shared(key, text, Quote(key, clip(text, LESSON_CHARS))) for key, text in others),
    ]
    distinct: dict[str, Quote] = {}
    for each in quotes:  # Two fixes can be one rule, and only one of them is the pin's source.
        distinct.setdefault(each.text, each)
    return list(distinct.values())


def _ways(store: Store, project: str) -> Iterator[tuple[Fix, Quote]]:
    """For each job and cause that conversations kept meeting, the fix that worked most."""
    by_cause = defaultdict(list)
    for fix in filter(_is_a_way, store.fixes.needed_again(project, 200)):
        by_cause[fix.job, fix.cause].append(fix)
    started = store.memos.latest(RECENT, project=project, kind=MemoKind.STARTED)
    said = set()
    for fixes in sorted(by_cause.values(), key=lambda fixes: -sum(each.worked for each in fixes)):
        found_by = {each for fix in fixes for each in fix.conversations}
        best = max(fixes, key=lambda fix: (fix.worked - fix.failed, bool(fix.adds)))
        if len(found_by) < FOUND_BY or (text := as_a_rule(best)) in said:
            continue
        lately = found_by & {memo.conversation for memo in started}
        if len(started) < RECENT or len(lately) >= FOUND_BY or _is_in_use(store, best):
            said.add(text)
            yield best, Quote(f"way:{best.id}", text)


def _is_in_use(store: Store, fix: Fix) -> bool:
    """Agents that heed the briefing stop meeting the cause, which must not end it."""
    if fix.kind is not FixKind.COMMAND or not fix.adds:
        return False
    lines = {run.command for run in store.runs.latest(RECENT_RUNS, project=fix.project)}
    steps = [step for line in lines for step in steps_of(line) if step.job == fix.job]
    return is_applied(fix, steps)


def _is_a_way(fix: Fix) -> bool:
    """What answers one refusal, such as `git add -f`, is no way to run the job every time."""
    if not is_offered(fix) or fix.cause.partition(":")[0] in _OCCASIONAL:
        return False
    steps = [step for line in fix.commands for step in steps_of(line)]
    return fix.kind is FixKind.COMMAND or all(step.provides for step in steps)
