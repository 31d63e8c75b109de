"""The reflections and accepted lessons that the search ranks highest for a text, or none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pydantic import Field

from reflexion.search import Filter, Found, Hit
from reflexion.service.base.arguments import (
    LIMITS,
    FilledText,
    Intake,
    Label,
    ScopedRequest,
    Share,
    without_own_output,
)
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.lessons import index
from reflexion.service.lessons.accepted import Accepted
from reflexion.service.lessons.lesson import Lesson, Match
from reflexion.service.lessons.reflections import ReflectionLesson
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.jobs import steps_of
from reflexion.text.ci import failed_part
from reflexion.text.shorten import shorten
from reflexion.text.signature import lesson_key
from reflexion_store import Store
from reflexion_store.records import (
    AcceptedLesson,
    LinkType,
    Reflection,
    RootCause,
    State,
)

DEFAULT_TOP_K = 3

ATTEMPTS_PER_MATCH = 3
MOST_SILENT = 20


class QueryRequest(ScopedRequest):
    query: FilledText
    top_k: int = Field(DEFAULT_TOP_K, ge=1, le=50)
    high_confidence_only: bool = False
    min_relevance: Share | None = Field(None, description="0: the nearest.")
    root_cause: RootCause | None = None
    role: Label | None = Field(None, description="A filter.")

    @property
    def is_filtered(self) -> bool:
        return bool(self.role or self.root_cause or self.high_confidence_only)


def applicable(
    store: Store, project: Project, request: QueryRequest, hits: list[Hit]
) -> list[Lesson]:
    """Each lesson once, in the order of the hits, without those that another hit supersedes."""
    (superseded, accepted), reflections, origins = store.together(
        lambda: _accepted(store, project, request, hits),
        lambda: {each.id: each for each in store.reflections.among(h.subject_id for h in hits)},
        lambda: _origins(store, hits),
    )
    by_id: dict[str, Lesson] = {}
    for hit in hits:
        reflection, origin = reflections.get(hit.subject_id), origins.get(hit.document_id)
        own = reflection and _of_reflection(reflection, hit.relevance, origin or _Origin())
        for found in _of_hit(project, request, hit, own, accepted.get(hit.subject_id)):
            if not (found.id in superseded and found.state is State.DISPUTED):
                by_id.setdefault(found.id, found)
    return list(by_id.values())


def for_silent_failure(store: Store, project: Project, signed: str, line: str) -> list[Lesson]:
    """A failure with no words is known only by its job, or by its command in a task's text."""
    steps, floor = (
        [e for e in steps_of(line) if not programs.looks(e.call)],
        project.settings.min_confidence,
    )
    jobs, found = {each.job for each in steps}, list[Lesson]()
    for record in store.reflections.of_signature(project.name, signed, MOST_SILENT):
        lesson = ReflectionLesson.of(record, floor)
        for failure in () if lesson.withheld else lesson.failures(store):
            ran = {each.job for each in steps_of(failure.command or "")}
            is_named = not ran and any(each.typed in failure.task for each in steps)
            if failure.signature == signed and (jobs & ran or is_named):
                found.append(_of_reflection(record, 1, _Origin(failure.task_id)))
                break
    return found


def readable_members(store: Store, project: Project, lesson: AcceptedLesson) -> list[Reflection]:
    """The reflections that support a lesson, as far as the caller may read them."""
    members = store.members_of(lesson)
    return [each for each in members if project.within("all") in (None, each.project)]


class _Accepted(NamedTuple):
    lesson: Accepted
    members: int


class _Origin(NamedTuple):
    """Of one occurrence of a reflection."""

    task_id: str | None = None
    attempts: Sequence[str] = ()


def _accepted(
    store: Store, project: Project, request: QueryRequest, hits: list[Hit]
) -> tuple[set[str], dict[str, _Accepted]]:
    """The ids that the hits supersede, and the accepted lesson that each hit is or supports."""
    links = store.links.among((hit.subject_id for hit in hits), by="from_id")
    stands_for = [(hit.subject_id, hit.subject_id) for hit in hits]
    stands_for += [(link.from_id, link.to_id) for link in links if link.type is LinkType.SUPPORTS]
    found = store.lessons.among(lesson_id for _, lesson_id in stands_for)
    readable = (Accepted.of(e, store, project) for e in found if project.can_read(e, request.scope))
    lessons = [each for each in readable if not each.withheld or each.record.said]
    members = store.together(*(partial(_count_members, store, project, e.record) for e in lessons))
    by_id = {each.id: _Accepted(each, n) for each, n in zip(lessons, members, strict=True)}
    superseded = {link.to_id for link in links if link.type is LinkType.SUPERSEDES}
    return superseded, {subject: by_id[key] for subject, key in stands_for if key in by_id}


def _origins(store: Store, hits: list[Hit]) -> dict[str, _Origin]:
    occurrences = store.occurrences.among(hit.document_id for hit in hits)
    failures = store.failures.among(each.failure_id for each in occurrences if each.failure_id)
    attempts = {each.id: each.previous_attempts[-ATTEMPTS_PER_MATCH:] for each in failures}
    return {e.id: _Origin(e.task_id, attempts.get(e.failure_id or "", ())) for e in occurrences}


def _of_hit(
    project: Project,
    request: QueryRequest,
    hit: Hit,
    own: Lesson | None,
    accepted: _Accepted | None,
) -> Iterator[Lesson]:
    """What one hit has to say. The accepted lesson that a reflection supports comes before it."""
    if accepted and accepted.lesson.withheld:
        return  # The reflection behind a person's rule is told only as that rule.
    root_cause = own.match.root_cause if own and own.match else RootCause.OTHER
    if own and not project.reads(own.project, request.scope):
        own = None
        if project.is_confined:
            if request.role or request.root_cause:
                return  # Passing the filter would tell of another project's reflection.
            root_cause = RootCause.OTHER
    if accepted and not (own and accepted.lesson.original.id == own.id):
        lesson = accepted.lesson
        match = Match(
            id=lesson.id,
            task_id=own.match.task_id if own and own.match else None,
            project=project.view_of(lesson.record).project,
            relevance=round(hit.relevance, 3),
            root_cause=root_cause,
            confidence=1,
            state=lesson.state,
            occurrences=accepted.members,
        )
        if own and lesson_key(own.text) == lesson_key(lesson.text):
            yield replace(lesson, match=match, approach=own.approach, to_avoid=own.to_avoid)
            return
        yield replace(lesson, match=match)
        if own and lesson.source_id == own.id:
            return  # A pin that was edited takes its source's place.
    if own:
        yield own


def _of_reflection(reflection: Reflection, relevance: float, origin: _Origin) -> Lesson:
    match = Match(
        id=reflection.id,
        task_id=origin.task_id,
        project=reflection.project,
        relevance=round(relevance, 3),
        root_cause=reflection.root_cause,
        confidence=reflection.confidence,
        state=reflection.state,
        occurrences=reflection.occurrences,
    )
    return replace(ReflectionLesson.of(reflection), match=match, to_avoid=tuple(origin.attempts))


def _count_members(store: Store, project: Project, lesson: AcceptedLesson) -> int:
    if project.is_confined and lesson.is_global:
        return len(readable_members(store, project, lesson))
    return store.links.count(to_id=lesson.id)


def searchable(text: str) -> str:
    """A query in the form that errors are stored in, so that their signatures compare."""
    return Intake().keep("error", without_own_output(text))


def search(
    workspace: Workspace, project: Project, request: QueryRequest, text: str, *, wait: bool = True
) -> Found:
    settings, threshold = project.settings, request.min_relevance
    wanted = Filter(
        project=project.within(request.scope),
        also=project.also,
        root_cause=request.root_cause,
        role=request.role,
        min_confidence=settings.min_confidence,
        high_confidence_only=request.high_confidence_only,
    )
    found = workspace.search.find(
        text,
        wanted,
        top_k=request.top_k,
        min_relevance=settings.min_relevance if threshold is None else threshold,
        wait=wait,
    )
    if wait and not found.hits and len(request.query) > LIMITS["error"]:
        found = _with_equal_log(workspace, request, wanted, found)
    if found.is_outdated and (wait or workspace.is_lasting):
        index.rebuild_later(workspace)
    return found


def _with_equal_log(
    workspace: Workspace, request: QueryRequest, wanted: Filter, found: Found
) -> Found:
    """Earlier releases stored a cut of a whole CI log, which may not even hold its error."""
    if failed_part(request.query) == request.query:
        return found
    cut = shorten(Intake().clean(without_own_output(request.query)).strip(), LIMITS["error"])
    equal = workspace.search.find(cut, wanted, top_k=request.top_k, min_relevance=1)
    return found._replace(hits=equal.hits)
