"""Which records go when one does, and their deletion."""

from collections.abc import Set
from dataclasses import dataclass, fields

from reflexion.service.indexing import reindex, reindex_lessons
from reflexion.service.membership import lessons_of
from reflexion_store import Store
from reflexion_store.records import EventKind, LinkType, Reflection


@dataclass(frozen=True, kw_only=True)
class Removal:
    """The ids of the records that are to go, by table."""

    reflections: Set[str] = frozenset()
    occurrences: Set[str] = frozenset()
    failures: Set[str] = frozenset()
    fixes: Set[str] = frozenset()
    runs: Set[str] = frozenset()
    tasks: Set[str] = frozenset()
    attempts: Set[str] = frozenset()
    reviews: Set[str] = frozenset()

    def counts(self) -> dict[str, int]:
        return {each.name: len(ids) for each in fields(self) if (ids := getattr(self, each.name))}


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
    attempts = store.attempts.pluck("id", failures, by="failure_id")
    attempts |= store.attempts.pluck("id", reflections, by="reflection_id")
    tasks = _spent_tasks(store, seed.tasks, attempts)
    attempts |= store.attempts.pluck("id", tasks, by="task_id")

    runs = {
        *seed.runs,
        *store.runs.pluck("id", failures, by="failure_id"),
        *store.runs.pluck("id", store.links.pluck("from_id", reflections, by="to_id")),
        *store.fixes.pluck("run_id", fixes),
        *store.runs.pluck("id", store.attempts.pluck("run_id", attempts)),
    }
    runs -= store.fixes.pluck("run_id", store.fixes.pluck("id", runs, by="run_id") - fixes)
    verifying = store.links.leaving(runs, LinkType.VERIFIES)
    runs -= {link.from_id for link in verifying if link.to_id not in reflections}
    return Removal(
        reflections=reflections,
        occurrences=occurrences,
        failures=failures,
        fixes=fixes,
        runs=runs,
        tasks=tasks,
        attempts=attempts,
        reviews=seed.reviews,
    )


def erase(store: Store, removal: Removal) -> None:
    """Delete the records and every mention of them, as part of the caller's transaction."""
    losers = store.occurrences.pluck("reflection_id", removal.occurrences)
    lessons = lessons_of(store, removal.reflections)
    for table in store.tables:
        table.delete(getattr(removal, table.name, ()))
    for end in ("from_id", "to_id"):
        store.links.delete({*removal.reflections, *removal.failures, *removal.runs}, by=end)
    store.events.delete(removal.reflections, by="reflection_id")
    store.events.delete(removal.failures, by="failure_id")
    if store.checks.delete(removal.failures, by="failure_id"):
        store.changes.drop_unwatched()
    # The calls themselves stay, or forgetting would lift the daily cap.
    store.model_calls.reassign("subject_id", removal.failures, "")
    if removal.reflections:
        _strike_from_lists(store, removal.reflections)
        store.search.remove(removal.reflections)
    reindex(store, [_recount(store, each) for each in store.reflections.among(losers)])
    reindex_lessons(store, lessons)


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


def _recount(store: Store, reflection: Reflection) -> Reflection:
    left = store.occurrences.all(reflection_id=reflection.id)
    tasks = {f"task:{each.task_id or each.failure_id}" for each in left}
    tags = [tag for tag in reflection.tags if tag in tasks or not tag.startswith("task:")]
    failures = {each.failure_id for each in left}
    triggers = store.links.all(to_id=reflection.id, type=LinkType.TRIGGERS)
    store.links.delete(link.id for link in triggers if link.from_id not in failures)
    return store.reflections.update(reflection, occurrences=len(left), tags=tags)
