"""Keeps the search index in step with the reflections."""

from collections.abc import Iterable

from reflexion_store import Store
from reflexion_store.records import Failure, LinkType, Occurrence, Reflection
from reflexion_store.search import Document

VECTORS_PER_WRITE = 4
"""A write embeds its own text and little more. A backlog is left to the background."""


def document(
    reflection: Reflection, occurrence: Occurrence, failure: Failure | None, *, is_global: bool
) -> Document:
    return Document(
        id=occurrence.id,
        subject_id=reflection.id,
        project=None if is_global else reflection.project,
        role=occurrence.role,
        root_cause=reflection.root_cause,
        confidence=reflection.confidence,
        state=reflection.state,
        task=occurrence.task,
        error=f"{failure.error}\n{failure.stack_trace}".strip() if failure else "",
        lesson=reflection.lesson,
        signature=failure.signature if failure else None,
    )


def supports_global_lesson(store: Store, reflection: Reflection) -> bool:
    """Such a reflection is searched from every project, where it stands for that lesson."""
    links = store.links.leaving([reflection.id], LinkType.SUPPORTS)
    return any(lesson.is_global for lesson in store.lessons.among(link.to_id for link in links))


def reindex(store: Store, reflections: Iterable[Reflection]) -> None:
    """Index reflections afresh, after their text or their reach changed."""
    by_id = {reflection.id: reflection for reflection in reflections}
    with store.transaction():
        occurrences = store.occurrences.among(by_id, by="reflection_id")
        failure_ids = [each.failure_id for each in occurrences if each.failure_id]
        failures: dict[str | None, Failure] = {f.id: f for f in store.failures.among(failure_ids)}
        is_global = {key: supports_global_lesson(store, value) for key, value in by_id.items()}
        store.search.remove(list(by_id))
        store.search.add(
            [
                document(
                    by_id[each.reflection_id],
                    each,
                    failures.get(each.failure_id),
                    is_global=is_global[each.reflection_id],
                )
                for each in occurrences
            ]
        )


def update_filters(store: Store, reflection: Reflection) -> None:
    store.search.update(
        reflection.id,
        state=reflection.state,
        confidence=reflection.confidence,
        root_cause=reflection.root_cause,
    )
