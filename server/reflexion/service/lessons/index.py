"""Keeps what is derived from reflections and lessons in step: the index, vectors and surveys."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from reflexion.search import Document
from reflexion.service.base.workspace import EVERY_PROJECT, Workspace
from reflexion.text.signature import lesson_key
from reflexion_store import Store
from reflexion_store.records import Failure, Occurrence, Reflection, RootCause, State

if TYPE_CHECKING:
    from reflexion.search.entries import Digest

REWRITTEN_AT_ONCE = 100
PAUSE_S, YIELD_S = 0.2, 5
"""Between batches, so that others can write; and longer, if another process is at the same work."""


def added(
    store: Store,
    reflection: Reflection,
    occurrence: Occurrence,
    failure: Failure | None,
    digest: "Digest | None" = None,
) -> None:
    """Within the transaction that adds an occurrence. Surveys notice growth by themselves."""
    from reflexion.search import entries  # Many callers never index.

    is_global = reflection.occurrences > 1 and _supports_global_lesson(store, reflection.id)
    new = document(reflection, occurrence, failure, is_global=is_global)
    entries.add_digested(store.index, [(new, digest or entries.digest_of(new))])
    store.after_commit(store.on_indexed)


def changed(
    store: Store,
    project: str,
    *,
    reflections: Iterable[str] = (),
    lessons: Iterable[str] = (),
) -> None:
    """After any other change: an edit, a decision or a deletion. The ids may be of records gone."""
    from reflexion.search import entries

    ids = list(reflections)
    lesson_ids = {*lessons, *(lesson.id for lesson in store.lessons_of(ids))}
    with store.transaction():
        entries.remove(store.index, [*ids, *lesson_ids])
        occurrences = store.occurrences.among(ids, by="reflection_id")
        documents = [*_of_occurrences(store, occurrences), *_of_lessons(store, lesson_ids)]
        entries.add(store.index, documents)
        every = [each.project for each in store.surveys.all()] if project == EVERY_PROJECT else []
        store.surveys.delete([project, EVERY_PROJECT, *every], by="project")
        if documents:
            store.after_commit(store.on_indexed)


def reweighed(store: Store, reflection: Reflection) -> None:
    """Its state or its confidence changed, and its text did not, so its vectors stay."""
    store.index.update(
        reflection.id,
        state=reflection.state,
        confidence=reflection.confidence,
        root_cause=reflection.root_cause,
    )


def rebuild(store: Store) -> int:
    """Rewrite every entry of an earlier format, and count them. Each batch is committed."""
    return sum(iter(partial(_rewrite_some, store), None))


def rebuild_later(workspace: Workspace) -> None:
    """The same in the background. Until its turn, an entry is searched as it is."""
    store, search = workspace.store, workspace.search

    def step() -> float | None:
        if (rewritten := _rewrite_some(store)) is None:
            return None
        search.embed_later(load=False)
        return PAUSE_S if rewritten else YIELD_S

    # A server lets the call in hand finish. A command is soon over, and does one batch at least.
    search.keep_up(step, after_s=PAUSE_S if workspace.is_lasting else 0)


def _rewrite_some(store: Store) -> int | None:
    """None when no entry is left to rewrite."""
    from reflexion.search import entries

    if not (outdated := store.index.outdated(entries.FORMAT, REWRITTEN_AT_ONCE)):
        return None
    ids = [row["document_id"] for row in outdated]
    documents = [*_of_occurrences(store, store.occurrences.among(ids)), *_of_lessons(store, ids)]
    return entries.rewrite(store.index, outdated, {each.id: each for each in documents})


def _of_occurrences(store: Store, occurrences: list[Occurrence]) -> Iterable[Document]:
    reflections = {r.id: r for r in store.reflections.among(e.reflection_id for e in occurrences)}
    failure_ids = [each.failure_id for each in occurrences if each.failure_id]
    failures: dict[str | None, Failure] = {f.id: f for f in store.failures.among(failure_ids)}
    is_global = {key: _supports_global_lesson(store, key) for key in reflections}
    for each in occurrences:
        reflection, failure = reflections[each.reflection_id], failures.get(each.failure_id)
        yield document(reflection, each, failure, is_global=is_global[reflection.id])


def _of_lessons(store: Store, ids: Iterable[str]) -> Iterable[Document]:
    """A lesson is found through its members. Only wording that none of them has is indexed."""
    for lesson in store.lessons.among(ids):
        said = {m.lesson_key for m in store.members_of(lesson) if m.state is not State.RETIRED}
        if not lesson.retired and lesson_key(lesson.text) not in said:
            yield Document(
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
        error=failure.whole_error if failure else "",
        lesson=reflection.lesson,
        signature=failure.signature if failure else None,
    )


def _supports_global_lesson(store: Store, reflection_id: str) -> bool:
    """Such a reflection is searched from every project, where it stands for that lesson."""
    return any(each.is_global and not each.retired for each in store.lessons_of([reflection_id]))
