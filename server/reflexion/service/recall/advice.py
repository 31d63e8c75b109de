"""Turns the search's hits into advice: a lesson, what worked, and what to avoid."""

from collections.abc import Iterator
from dataclasses import dataclass

from reflexion.service.membership import members_of
from reflexion.service.recall.request import QueryRequest
from reflexion.service.sameness import lesson_key
from reflexion.service.views import describe_fix
from reflexion.service.workspace import Project
from reflexion_store import Store
from reflexion_store.records import Lesson, LinkType, Model, Reflection, RootCause, State
from reflexion_store.search import Hit

ATTEMPTS_PER_MATCH = 3


class Match(Model):
    id: str
    task_id: str | None
    project: str
    relevance: float
    root_cause: RootCause
    confidence: float
    state: State
    occurrences: int


@dataclass(frozen=True)
class Advice:
    match: Match
    lesson: str
    approach: str = ""
    to_avoid: tuple[str, ...] = ()


def advice_from(
    store: Store, project: Project, request: QueryRequest, hits: list[Hit]
) -> list[Advice]:
    """Each lesson once, in the order of the hits, without those that another hit supersedes."""
    links = store.links.among((hit.subject_id for hit in hits), by="from_id")
    superseded = {link.to_id for link in links if link.type is LinkType.SUPERSEDES}
    stands_for = [(hit.subject_id, hit.subject_id) for hit in hits]
    stands_for += [(link.from_id, link.to_id) for link in links if link.type is LinkType.SUPPORTS]
    lessons = {
        lesson.id: lesson
        for lesson in store.lessons.among(lesson_id for _, lesson_id in stands_for)
        if project.can_read(lesson, request.scope)
    }
    lesson_of = {subject: lessons[key] for subject, key in stands_for if key in lessons}
    by_id: dict[str, Advice] = {}
    for hit in hits:
        for advice in _of_hit(store, project, request, hit, lesson_of.get(hit.subject_id)):
            if not (advice.match.id in superseded and advice.match.state is State.DISPUTED):
                by_id.setdefault(advice.match.id, advice)
    return list(by_id.values())


def readable_members(store: Store, project: Project, lesson: Lesson) -> list[Reflection]:
    """The reflections that support a lesson, as far as the caller may read them."""
    members = members_of(store, lesson)
    return [each for each in members if project.within("all") in (None, each.project)]


def _of_hit(
    store: Store, project: Project, request: QueryRequest, hit: Hit, lesson: Lesson | None
) -> Iterator[Advice]:
    """What one hit has to say. The accepted lesson that a reflection supports comes before it."""
    reflection = store.reflections.get(hit.subject_id)
    in_scope = reflection and project.within(request.scope) in (None, reflection.project)
    if project.is_confined and reflection and not in_scope:
        if request.role or request.root_cause:
            return  # Passing the filter would tell of another project's reflection.
        reflection = None
    own = _of_reflection(store, reflection, hit) if reflection and in_scope else None
    if lesson:
        match = Match(
            id=lesson.id,
            task_id=own and own.match.task_id,
            project=project.view_of(lesson).project,
            relevance=round(hit.relevance, 3),
            root_cause=reflection.root_cause if reflection else RootCause.OTHER,
            confidence=1,
            state=State.VERIFIED,
            occurrences=_count_members(store, project, lesson),
        )
        if own and lesson_key(own.lesson) == lesson_key(lesson.text):
            yield Advice(match, lesson.text, own.approach, own.to_avoid)
            return
        yield Advice(match, lesson.text)
    if own:
        yield own


def _of_reflection(store: Store, reflection: Reflection, hit: Hit) -> Advice:
    occurrence = store.occurrences.get(hit.document_id)
    failure_id = occurrence and occurrence.failure_id
    failure = store.failures.get(failure_id) if failure_id else None
    fix = store.fixes.last_of_reflection(reflection.id)
    what_worked = reflection.what_worked or (fix and describe_fix(fix))
    match = Match(
        id=reflection.id,
        task_id=occurrence and occurrence.task_id,
        project=reflection.project,
        relevance=round(hit.relevance, 3),
        root_cause=reflection.root_cause,
        confidence=reflection.confidence,
        state=reflection.state,
        occurrences=reflection.occurrences,
    )
    attempts = failure.previous_attempts[-ATTEMPTS_PER_MATCH:] if failure else []
    approach = what_worked or reflection.next_time_approach
    return Advice(match, reflection.lesson, approach, tuple(attempts))


def _count_members(store: Store, project: Project, lesson: Lesson) -> int:
    if project.is_confined and lesson.is_global:
        return len(readable_members(store, project, lesson))
    return store.links.count(to_id=lesson.id)
