"""`forget` and `prune`: remove records, with whatever only they link to, down to the bytes."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Set
from dataclasses import dataclass, fields, replace
from typing import Annotated

from pydantic import BeforeValidator, ByteSize, Field, WithJsonSchema

from reflexion.service.admin.scrub import Scrub
from reflexion.service.advice.outlook import echoes, outlook
from reflexion.service.base.arguments import Duration, Label, Request, Result
from reflexion.service.base.workspace import EVERY_PROJECT, RETENTION, Workspace
from reflexion.service.lessons import index
from reflexion.service.lessons.accepted import withdraw_lesson
from reflexion.service.lessons.files import asked_about
from reflexion.service.lessons.find import among, find_record
from reflexion.service.lessons.lesson import Lesson
from reflexion.service.lessons.rules import corrections_of
from reflexion.text.errors import focus
from reflexion_store import Store
from reflexion_store.records import (
    EventKind,
    Failure,
    LinkType,
    PatternStatus,
    Reflection,
    now,
)
from reflexion_store.tables.reflections import Aged, dispensable


@dataclass(frozen=True, kw_only=True)
class Removal:
    """The ids of the records that are to go, by table."""

    reflections: Set[str] = frozenset()
    occurrences: Set[str] = frozenset()
    failures: Set[str] = frozenset()
    fixes: Set[str] = frozenset()
    lessons: Set[str] = frozenset()
    runs: Set[str] = frozenset()
    tasks: Set[str] = frozenset()
    attempts: Set[str] = frozenset()
    reviews: Set[str] = frozenset()
    struggles: Set[str] = frozenset()
    showings: Set[str] = frozenset()

    def counts(self) -> dict[str, int]:
        """Without the tallies behind `stats`, which are no records to a person."""
        names = [each.name for each in fields(self) if each.name not in ("struggles", "showings")]
        return {name: len(ids) for name in names if (ids := getattr(self, name))}


def with_dependants(store: Store, seed: Removal) -> Removal:
    """These records, and those that nothing else would link to."""
    occurrences = {
        *seed.occurrences,
        *store.occurrences.pluck("id", seed.reflections, by="reflection_id"),
        *store.occurrences.pluck("id", seed.failures, by="failure_id"),
    }

    def only_theirs(column: str) -> set[str]:
        linked = store.occurrences.pluck(column, occurrences)
        others = store.occurrences.pluck("id", linked, by=column) - occurrences
        return linked - store.occurrences.pluck(column, others)

    reflections = {*seed.reflections, *only_theirs("reflection_id")}
    failures = only_theirs("failure_id")
    losers = store.occurrences.pluck("reflection_id", occurrences)
    failures -= {  # Such a failure, with its fix, is the evidence for another reflection.
        event.failure_id
        for event in store.events.among(failures, by="failure_id")
        if event.kind is EventKind.HELPED and event.reflection_id not in losers
    }
    failures |= seed.failures
    fixes = store.fixes.pluck("id", failures, by="failure_id")
    fixes -= store.failures.pluck(
        "fix_id", store.failures.pluck("id", fixes, by="fix_id") - failures
    )
    fixes |= seed.fixes
    attempts = store.attempts.pluck("id", failures, by="failure_id")
    attempts |= store.attempts.pluck("id", reflections, by="reflection_id")
    tasks = _spent_tasks(store, seed.tasks, attempts)
    attempts |= store.attempts.pluck("id", tasks, by="task_id")

    runs = {
        *seed.runs,
        *store.runs.pluck("id", failures, by="failure_id"),
        *store.runs.pluck("id", store.links.pluck("from_id", reflections, by="to_id")),
        *store.runs.pluck("id", store.fixes.pluck("run_id", fixes)),
        *store.runs.pluck("id", store.attempts.pluck("run_id", attempts)),
    }
    runs -= store.fixes.pluck("run_id", store.fixes.pluck("id", runs, by="run_id") - fixes)
    verifying = store.links.leaving(runs, LinkType.VERIFIES)
    runs -= {link.from_id for link in verifying if link.to_id not in reflections}
    pins = store.lessons.among({*reflections, *fixes}, by="source_id")
    return Removal(
        lessons={*seed.lessons, *(each.id for each in pins if each.follows_source)},
        reflections=reflections,
        occurrences=occurrences,
        failures=failures,
        fixes=fixes,
        runs=runs,
        tasks=tasks,
        attempts=attempts,
        reviews=seed.reviews,
        struggles={*seed.struggles, *store.struggles.pluck("id", failures, by="failure_id")},
        showings=seed.showings,
    )


def erase(store: Store, removal: Removal) -> None:
    """Delete the records and every mention of them, as part of the caller's transaction."""
    losers = store.occurrences.pluck("reflection_id", removal.occurrences)
    lessons = [lesson.id for lesson in store.lessons_of(removal.reflections)]
    for lesson_id in removal.lessons:
        withdraw_lesson(store, lesson_id)
        # Its pattern counts as rejected, or the same lesson would be offered again at once.
        for decision in store.decisions.all(lesson_id=lesson_id):
            store.decisions.update(decision, status=PatternStatus.REJECTED)
    _strike_from_episodes(store, removal)
    for table in store.tables:
        table.delete(getattr(removal, table.name, ()))
    for end in ("from_id", "to_id"):
        store.links.delete({*removal.reflections, *removal.failures, *removal.runs}, by=end)
    gone = {*removal.reflections, *removal.fixes, *removal.lessons}
    store.events.delete(gone, by="reflection_id")
    store.memos.delete(removal.lessons, by="subject")
    store.showings.reassign("lesson_id", gone, "")  # What it cost to tell them stays.
    store.showings.reassign("failure_id", removal.failures, "")
    store.events.delete(removal.failures, by="failure_id")
    if store.checks.delete(removal.failures, by="failure_id"):
        store.changes.drop_unwatched()
    store.failures.reassign("fix_id", removal.fixes, "")
    for fix in store.fixes.among(removal.failures, by="failure_id"):  # It mended another too.
        heir = store.failures.among([fix.id], by="fix_id")[0]
        store.fixes.update(fix, failure_id=heir.id, signature=heir.signature)
    # The calls themselves stay, or forgetting would lift the daily cap.
    store.model_calls.reassign("subject_id", removal.failures, "")
    if removal.reflections:
        _strike_from_lists(store, removal.reflections)
    for reflection in store.reflections.among(losers):
        _recount(store, reflection)
    index.changed(
        store, EVERY_PROJECT, reflections={*losers, *removal.reflections}, lessons=lessons
    )


def _spent_tasks(store: Store, chosen: Set[str], attempts: Set[str]) -> set[str]:
    """Those that are chosen or lose their last attempt, unless a sub-task of theirs stays."""
    touched = store.attempts.pluck("task_id", attempts)
    others = store.attempts.pluck("id", touched, by="task_id") - attempts
    tasks = {*chosen, *(touched - store.attempts.pluck("task_id", others))}
    while parents := store.tasks.pluck(
        "parent_id", store.tasks.pluck("id", tasks, by="parent_id") - tasks
    ):
        tasks -= parents
    return tasks


def _strike_from_episodes(store: Store, removal: Removal) -> None:
    """An episode goes with the failure that it began with, and with the fix that it ended in."""
    mended = store.failures.pluck("id", removal.fixes, by="fix_id")
    mended |= store.fixes.pluck("failure_id", removal.fixes)
    for episode in store.episodes.around({*removal.failures, *mended}):
        if episode.failure_id in removal.failures or any(
            step.failure_id in mended for step in episode.steps
        ):
            store.episodes.delete([episode.id])
        else:
            steps = [each for each in episode.steps if each.failure_id not in removal.failures]
            store.episodes.update(episode, steps=steps)


def _strike_from_lists(store: Store, gone: Set[str]) -> None:
    for decision in store.decisions.all():
        members = [each for each in decision.reflection_ids if each not in gone]
        if not members and not decision.lesson_id:
            store.decisions.delete([decision.id])
        elif members != decision.reflection_ids:
            store.decisions.update(decision, reflection_ids=members)
    for review in store.reviews.all():
        corrections = [each for each in review.corrections if each.reflection_id not in gone]
        if corrections != review.corrections:  # Its reasoning is likely to say the same.
            store.reviews.update(review, corrections=corrections, reasoning="")


def _recount(store: Store, reflection: Reflection) -> None:
    left = store.occurrences.all(reflection_id=reflection.id)
    tasks = {f"task:{each.task_id or each.failure_id}" for each in left}
    tags = [tag for tag in reflection.tags if tag in tasks or not tag.startswith("task:")]
    failures = {each.failure_id for each in left}
    triggers = store.links.all(to_id=reflection.id, type=LinkType.TRIGGERS)
    store.links.delete(link.id for link in triggers if link.from_id not in failures)
    store.reflections.update(reflection, occurrences=len(left), tags=tags)


class ForgetRequest(Request):
    id: Label


class Forgotten(Result):
    id: str
    text: str
    removed: dict[str, int]


def forget(
    workspace: Workspace, request: ForgetRequest, confirm: Callable[[Forgotten], None] | None = None
) -> Forgotten:
    """`confirm` is shown what would go, and stops that by raising."""
    store = workspace.store
    subject = find_record(workspace, request.id, request.project)
    if confirm:
        confirm(loss(workspace, request))
    project = asked_about(workspace, request.project)
    with store.transaction():
        # It is worked out again, as no lock is held while a person decides.
        removal = _removal_of(store, subject)
        lessons = among(store, project, {*removal.reflections, *removal.fixes, *removal.lessons})
        erase(store, removal)
    gone = [replace(each, withheld="it is forgotten") for each in lessons]
    notes = [
        note for each in gone if each.id == subject.id for note in outlook(store, project, each)
    ]
    notes += [note for each in gone for note in echoes(store, project, each)]
    notes += filter(None, [store.db.compact()])
    return _forgotten(subject, removal, notes)


def loss(workspace: Workspace, request: ForgetRequest) -> Forgotten:
    """What forgetting this would remove."""
    subject = find_record(workspace, request.id, request.project)
    return _forgotten(subject, _removal_of(workspace.store, subject), [])


def _removal_of(store: Store, subject: Lesson | Failure) -> Removal:
    if isinstance(subject, Failure):
        return with_dependants(store, Removal(failures={subject.id}))
    subject.require_stored()
    seed = {subject.table: {subject.id}, "failures": corrections_of(store, subject.id)}
    return with_dependants(store, Removal(**seed))


def _forgotten(subject: Lesson | Failure, removal: Removal, notes: list[str]) -> Forgotten:
    text = subject.text if isinstance(subject, Lesson) else focus(subject.error)
    notes = list(dict.fromkeys(notes))
    return Forgotten(id=subject.id, text=text, removed=removal.counts(), notes=notes)


def _in_megabytes(value: object) -> str:
    """A bare number is megabytes, where `ByteSize` would take it for bytes."""
    size = str(value).strip()[:40]
    size += "MB" * size[-1:].isdigit()
    if not re.fullmatch(r"(?i)[\d.]++ ?(?:[kmg]i?b?|b)", size):
        raise ValueError(f"is {size!r}. Give a number and a unit, such as 200MB or 1GB")
    return size.upper().removesuffix("B") + "B"


Size = Annotated[
    ByteSize,
    Field(gt=0, le=10**18),
    BeforeValidator(_in_megabytes),
    WithJsonSchema({"type": "number"}),
]


class PruneRequest(Request):
    older_than: Duration | None = None
    max_size: Size | None = None
    redact: bool = False
    dry_run: bool = False


class Pruned(Result):
    removed: dict[str, int]
    expired: int = Field(description="Runs, and captured failures that led nowhere, past 30 days.")
    redacted: dict[str, int] = Field({}, description="The records that held a secret, by table.")
    bytes_before: int
    bytes_after: int | None = Field(description="Null after a dry run.")
    dry_run: bool


class _Rehearsed(Exception):
    """Rolls a dry run back. It does the real work first, so its figures are the real ones."""


def prune(workspace: Workspace, request: PruneRequest) -> Pruned:
    """Every project is pruned, unless one is named."""
    store = workspace.store
    project = workspace.project(request.project).name if request.project else None
    bytes_before = store.db.size_bytes()
    scrub = Scrub(store, project)
    if request.redact:
        scrub.find()
    try:
        with store.transaction():
            expired = store.expire(now() - RETENTION)
            removed, notes = _remove(store, dispensable(store.db, project), request)
            redacted = scrub.apply() if request.redact else {}
            if request.dry_run:
                raise _Rehearsed
    except _Rehearsed:
        bytes_after = None
    else:
        notes += filter(None, [store.db.compact()])
        bytes_after = store.db.size_bytes()
    return Pruned(
        removed=removed,
        expired=expired,
        redacted=redacted,
        bytes_before=bytes_before,
        bytes_after=bytes_after,
        dry_run=request.dry_run,
        notes=[*scrub.notes, *notes],
    )


def _remove(
    store: Store, left: list[Aged], request: PruneRequest
) -> tuple[Counter[str], list[str]]:
    removed: Counter[str] = Counter()

    def remove_oldest(count: int) -> None:
        ids = defaultdict(set)
        for record in left[:count]:
            ids[record.table].add(record.id)
        del left[:count]
        removal = with_dependants(store, Removal(**ids))
        erase(store, removal)
        removed.update(removal.counts())

    if request.older_than is not None:
        before = now() - request.older_than
        remove_oldest(bisect_left(left, before, key=lambda record: record.time))
    while request.max_size and (excess := 1 - request.max_size / store.db.used_bytes()) > 0:
        if not left:
            return removed, [
                "The store may still be over that size: what is left is verified, supports a "
                "lesson, or is the empty store's own. `reflexion forget ID` removes any record."
            ]
        # Records differ in size, so each step goes about half of the way, and measures again.
        remove_oldest(1 + int(len(left) * max(excess / 2, 0.01)))
    return removed, []
