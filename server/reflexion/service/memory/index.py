"""Keeps the search index in step with the reflections and the accepted lessons."""

from collections.abc import Iterable
from contextlib import suppress

from reflexion.service.base.workspace import EVERY_PROJECT
from reflexion.text.signature import lesson_key
from reflexion_store import Store, StoreError
from reflexion_store.records import (
    Failure,
    Lesson,
    LinkType,
    Occurrence,
    Reflection,
    RootCause,
    State,
)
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
    return any(lesson.is_global for lesson in lessons_of(store, [reflection.id]))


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


def embed_after_commit(store: Store, limit: int | None = None) -> None:
    """What was written is saved, and must not be reported as lost because its vector is late."""
    with suppress(StoreError):
        store.search.embed_missing(limit=limit)


def update_filters(store: Store, reflection: Reflection) -> None:
    store.search.update(
        reflection.id,
        state=reflection.state,
        confidence=reflection.confidence,
        root_cause=reflection.root_cause,
    )


def index_lesson(store: Store, lesson: Lesson) -> None:
    """A lesson is found through its members. Only wording that none of them has is indexed."""
    members = members_of(store, lesson)
    if lesson_key(lesson.text) in {m.lesson_key for m in members if m.state is not State.RETIRED}:
        return
    document = Document(
        id=lesson.id,
        subject_id=lesson.id,
        project=None if lesson.is_global else lesson.project,
        role="",
        root_cause=RootCause.OTHER,
        confidence=1,
        state=State.VERIFIED,
        task=lesson.theme,
        error="",
        lesson=lesson.text,
        signature=None,
    )
    store.search.add([document])


def reindex_lessons(store: Store, lessons: list[Lesson]) -> None:
    """Whether a lesson has an entry of its own depends on its members' wording."""
    store.search.remove(lesson.id for lesson in lessons)
    for lesson in lessons:
        index_lesson(store, lesson)


def members_of(store: Store, lesson: Lesson) -> list[Reflection]:
    return store.reflections.among(store.links.pluck("from_id", [lesson.id], by="to_id"))


def lessons_of(store: Store, reflection_ids: Iterable[str]) -> list[Lesson]:
    links = store.links.leaving(reflection_ids, LinkType.SUPPORTS)
    return store.lessons.among(link.to_id for link in links)


def discard_surveys(store: Store, project: str) -> None:
    """After any change but a new occurrence: a decision, an edit, a retirement, a deletion."""
    every = [each.project for each in store.surveys.all()] if project == EVERY_PROJECT else []
    store.surveys.delete([project, EVERY_PROJECT, *every], by="project")
