"""What a conversation is told at its start: the only advice that comes before the mistake."""

from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path

from pydantic import Field

from reflexion.service.advice import ledger
from reflexion.service.advice.playbook import proven_lessons
from reflexion.service.base.arguments import Request, Result
from reflexion.service.base.workspace import SWITCHED_OFF, Project, Workspace
from reflexion.service.lessons.accepted import every_accepted
from reflexion.service.lessons.files import FileLesson, LessonFile, asked_about, files_of
from reflexion.service.lessons.find import among
from reflexion.service.lessons.fix_text import describe_fix, is_cause_named
from reflexion.service.lessons.fixes import (
    FixLesson,
    consistent,
    is_there,
    only_installs,
    setup_of,
    standing,
    still_to_do,
    withheld,
)
from reflexion.service.lessons.lesson import Lesson
from reflexion.service.lessons.reflections import ReflectionLesson
from reflexion.service.lessons.terms import Sort, quotes_an_unsafe_step, silences, sort_of
from reflexion.terminal.commands.jobs import is_script_runner, steps_of
from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion.text.regex import regex
from reflexion_store import Store
from reflexion_store.records import AcceptedLesson, Fix, FixKind, MemoKind, Moment

MAKES_ROOM = "`reflexion edit` shortens a lesson, and `unpin` or `retire` makes room."
MOST_WAYS, MOST_TAUGHT = 4, 20
FOUND_BY = 2
"""So many conversations each had to find a way of running a job."""
HARD_WON = 3
"""A lesson from a struggle of so many commands may be told before its cause has come back."""
MET_BY, MOST_HABITS, HABIT_CHARS = 3, 6, 150
"""So many conversations met a lint rule or a compiler error. The costliest share one line."""
RECENT = 12
"""What none of the last so many conversations met or followed is no longer told."""
HABITS = "Errors that keep coming back here: {}."

_OCCASIONAL = (CauseKind.GIT, CauseKind.ERROR, CauseKind.GLOB, CauseKind.FILE)
_TELLING_NAME = regex(r"[^\d\s]++")
_PLACE = regex(r"\A\S*?:\d++(?::\d++)?:? |\[\*\] ")


class Fact(Lesson):
    """Something that code has counted. It is no stored lesson, and has nothing to be named by."""

    label = ""


class Briefing(Result):
    text: str = Field(description="What the next conversation will be told. It may be empty.")
    pinned: list[AcceptedLesson] = []
    files: list[LessonFile] = Field([], description="The pinned ones of this checkout.")
    held: list[str] = Field([], description="The ids of the rules that are told before an act.")
    left_out: int = Field(0, description="How many lessons and fixes did not fit.")


def briefing(workspace: Workspace, request: Request) -> Briefing:
    store, project = workspace.store, asked_about(workspace, request.project)
    if not project.settings.enabled:
        return Briefing(text="", notes=[SWITCHED_OFF])
    lessons = briefed(store, project)
    message = ledger.tell(lessons, Moment.BRIEFING)
    left_out = len(lessons) - len(message.told)
    note = f"{left_out} of {len(lessons)} did not fit in the briefing. {MAKES_ROOM}"
    readable = (e for e in every_accepted(store, project) if project.can_read(e.record, "project"))
    records, files = [each.record for each in readable if not each.withheld], files_of(project)
    held = [*(e.id for e in records if e.before), *(e.id for e in files.with_triggers())]
    return Briefing(
        text=message.text,
        pinned=[each for each in records if each.pinned],
        files=files.pinned(),
        held=held if project.settings.hold else [],
        left_out=left_out,
        notes=[note] if left_out else [],
    )


def pinned_files(project: Project) -> list[Lesson]:
    """They can still be told when the store cannot be read."""
    return [FileLesson.of(each, project.name) for each in files_of(project).pinned()]


def briefed(
    store: Store, project: Project, can_hold: Callable[[], bool] = lambda: True
) -> list[Lesson]:
    """All that a briefing would hold if it had room, the most important first."""
    # A conversation in no project is not given every project's.
    accepted, verified = proven_lessons(store, replace(project, is_known=True))
    pins = [each for each in accepted if each.record.pinned]
    pins.sort(key=lambda each: -each.record.said_again)
    at_acts = [FileLesson.of(each, project.name) for each in files_of(project).with_triggers()]
    pinned, since = {each.source_id for each in pins}, _recent_start(store, project.name)
    taught = _taught(store, project, since)
    found = _ways(store, project, since, {*pinned, *taught})
    ways = [FixLesson.of(each, project) for each in found if each.id not in pinned]
    ways = [e for e in ways if e.is_by_a_person or not e.fix or e.fix.cause not in taught]
    covered = store.links.pluck("from_id", (each.id for each in accepted), by="to_id") | pinned
    written = [each for each in taught.values() if each.id not in covered]
    rules = [*pins, *pinned_files(project), *at_acts]
    lessons = [*rules, *written, *ways[:MOST_WAYS], *accepted, *verified]
    lessons += _hard_won(store, project, since, covered | {each.id for each in written})
    if habits := _habits(store, project.name, since):
        lessons.append(Fact(id="", project=project.name, text=habits))
    files, distinct = files_of(project), dict[str, Lesson]()
    for lesson in lessons:
        file = files.in_place_of(lesson)
        lesson = FileLesson.of(file, project.name) if file else lesson
        distinct.setdefault(lesson.rule, lesson)
    may_hold = project.settings.hold and any(each.before for each in distinct.values())
    is_held = may_hold and can_hold()
    return [each for each in distinct.values() if not (each.before and is_held)]


def _taught(store: Store, project: Project, since: datetime | None) -> dict[str, Lesson]:
    """The newest lesson on each cause that keeps coming back, the costliest cause first."""
    rows = store.struggles.taught(project.name, met_by=FOUND_BY)
    last_met = {row["cause"]: datetime.fromisoformat(row["last_met"]) for row in rows}
    causes = [each for each in last_met if Cause.of_key(each).is_shared][:MOST_TAUGHT]
    newest = {e["cause"]: e["id"] for e in store.struggles.lessons_on([project.name], causes)[::-1]}
    records = {each.id: each for each in store.reflections.among(newest.values())}
    taught = dict[str, Lesson]()
    for cause in filter(newest.__contains__, causes):
        lesson = ReflectionLesson.of(records[newest[cause]], project.settings.min_confidence)
        is_recent = not since or max(last_met[cause], lesson.record.created_at) >= since
        if is_recent and _may_be_briefed(lesson):
            taught[cause] = lesson
    return taught


def _hard_won(
    store: Store, project: Project, since: datetime | None, told: Set[str]
) -> list[Lesson]:
    """One conversation's struggle may never recur, so only the costliest recent one is told."""
    ids = store.struggles.hardest_won(project.name, commands=HARD_WON, since=since)
    lessons = (e for each in ids if each not in told for e in among(store, project, [each]))
    return list(islice(filter(_may_be_briefed, lessons), 1))


def _may_be_briefed(lesson: Lesson) -> bool:
    return not (lesson.withheld or quotes_an_unsafe_step(lesson.text))


def _ways(store: Store, project: Project, since: datetime | None, told: Set[str]) -> list[Fix]:
    """The fixes that two conversations each had to find, and that are still needed or followed.

    `told` has the ids and the causes that the briefing covers already.
    """
    # They met the same cause, or they took the same steps for whichever cause.
    alike = defaultdict(list)
    for fix in (still_to_do(each, project.root) for each in store.fixes.to_run(project.name)):
        if not withheld(fix, project.root):
            if fix.id not in told and fix.cause not in told:
                alike[fix.job, describe_fix(fix)].append(fix)
            if _holds_every_time(fix):
                alike[fix.job, fix.cause].append(fix)
    best = (_best_of(each) for each in alike.values())
    ways = [each for each in best if each and (not since or _last_wanted(each) >= since)]
    ways = [each for each in ways if not _is_installed(store, each, project.root)]
    # Of two that contradict each other, the one that worked last is today's.
    ways = list(consistent(sorted(ways, key=_last_wanted, reverse=True)))
    return sorted(ways, key=lambda fix: (_is_in_use(fix, since), fix.worked), reverse=True)


def _best_of(fixes: Sequence[Fix]) -> Fix | None:
    """The one to tell, if enough conversations needed one of them."""
    if len({each for fix in fixes for each in fix.conversations}) < FOUND_BY:
        return None
    lasting = list(filter(_holds_every_time, fixes))
    return max(list(filter(is_cause_named, lasting)) or lasting, key=standing, default=None)


def _is_installed(store: Store, fix: Fix, root: Path | None) -> bool:
    """Whether the program that the fix installs is where the failed command had looked for it.

    Only the checkout is searched, since the agent's shell may have another PATH than a hook.
    """
    cause = Cause.of_key(fix.cause)
    if not (root and cause.kind is CauseKind.PROGRAM and only_installs(fix)) or fix.wording:
        return False
    failure = store.failures.get(fix.failure_id)
    places = []
    for step in steps_of((failure and failure.command) or ""):
        if step.call.program == cause.name and "/" in step.launcher[0]:
            places.append(Path(step.folder, step.launcher[0]))
        elif is_script_runner(step.call.program) or "npx" in step.call.wrappers:
            folders = (step.folder, *(each.folder for each in setup_of(fix)))
            places += [Path(each, "node_modules/.bin", cause.name) for each in folders]
    return any(is_there(str(each), root) for each in places)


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
    rows = [row for row in rows[:MOST_HABITS] if _is_a_habit(store, project, row["cause"])]
    failures = {e.id: e for e in store.failures.among(row["failure_id"] for row in rows)}
    habits: list[str] = []
    for row in rows:
        stated = causes_of(failures[row["failure_id"]].error)
        cause = next((e for e in stated if e.key == row["cause"] and not e.is_vague), None)
        for words in _wordings(cause) if cause else ():
            if len(HABITS.format("; ".join([*habits, words]))) <= HABIT_CHARS:
                habits.append(words)
                break
    return HABITS.format("; ".join(habits)) if habits else ""


def _is_a_habit(store: Store, project: str, cause: str) -> bool:
    """A lesson says more than a count. What mostly went away with an option was not in the code."""
    fixes = store.fixes.all(project=project, cause=cause)
    by_option = sum(each.worked for each in fixes if each.kind is FixKind.COMMAND)
    is_in_the_code = 2 * by_option <= sum(each.worked for each in fixes)
    return is_in_the_code and not store.struggles.newest_lesson(project, cause)


def _wordings(cause: Cause) -> list[str]:
    """The fullest first. E501 says little without its message, where errcheck says enough."""
    if cause.kind is not CauseKind.LINT or _TELLING_NAME.fullmatch(cause.name):
        return [cause.name]
    message = " ".join(_PLACE.sub("", cause.scene.partition("\n")[0]).split())
    is_fuller = cause.name in message and message.count(" ") > 2
    return [message, cause.name] if is_fuller and not silences(message) else [cause.name]
