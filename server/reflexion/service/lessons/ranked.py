"""The lessons that apply to a text, or silence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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
from reflexion.service.lessons.files import LessonFile, LessonFiles, files_of
from reflexion.service.lessons.fixes import FixView
from reflexion.text.ci import failed_part
from reflexion.text.shorten import shorten
from reflexion.text.signature import lesson_key
from reflexion_store import Store
from reflexion_store.records import (
    AcceptedLesson,
    FixKind,
    LinkType,
    Model,
    Reflection,
    RootCause,
    State,
)

DEFAULT_TOP_K = 3

ATTEMPTS_PER_MATCH = 3

FIX_RELEVANCE = 0.9
"""Of a file that stands for a fix, which is found by cause and has no score."""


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


class Match(Model):
    id: str
    task_id: str | None
    project: str
    relevance: float
    root_cause: RootCause
    confidence: float
    state: State
    occurrences: int
    file: str | None = Field(None, exclude_if=lambda file: not file)


@dataclass(frozen=True)
class Applicable:
    """A lesson that applies, with how to act on it."""

    match: Match
    lesson: str
    approach: str = ""
    to_avoid: tuple[str, ...] = ()


def applicable(
    store: Store, project: Project, request: QueryRequest, hits: list[Hit]
) -> list[Applicable]:
    """Each lesson once, in the order of the hits, without those that another hit supersedes."""
    (superseded, accepted), reflections, origins = store.together(
        lambda: _accepted(store, project, request, hits),
        lambda: {each.id: each for each in store.reflections.among(h.subject_id for h in hits)},
        lambda: _origins(store, hits),
    )
    by_id: dict[str, Applicable] = {}
    for hit in hits:
        reflection, origin = reflections.get(hit.subject_id), origins.get(hit.document_id)
        own = reflection and _of_reflection(reflection, hit, origin or _Origin())
        for found in _of_hit(project, request, hit, own, accepted.get(hit.subject_id)):
            if not (found.match.id in superseded and found.match.state is State.DISPUTED):
                by_id.setdefault(found.match.id, found)
    return list(by_id.values())


def with_files(
    project: Project,
    request: QueryRequest,
    text: str,
    stored: Sequence[Applicable],
    fixes: Sequence[FixView],
) -> tuple[list[Applicable], list[FixView]]:
    """The checkout's files come first, and each takes the place of what it was shared from."""
    shelf = LessonFiles() if request.role or request.root_cause else files_of(project)
    lessons = [
        _of_file(project, file, likeness.relevance)
        for file, likeness in shelf.answering(text)
        if likeness.relevance >= (request.min_relevance or 0)
    ]
    unshared = []
    for fix in fixes:
        if file := shelf.in_place_of(fix.id, fix.text):
            lessons.append(_of_file(project, file, FIX_RELEVANCE))
        else:
            unshared.append(fix)
    for each in stored:
        file = shelf.in_place_of(each.match.id, each.lesson)
        lessons.append(_of_file(project, file, each.match.relevance) if file else each)
    by_id: dict[str, Applicable] = {}
    for each in lessons:
        by_id.setdefault(each.match.id, each)
    lessons = list(by_id.values())[: request.top_k]
    said = "\n".join(each.lesson for each in lessons if each.match.file)
    return lessons, [fix for fix in unshared if not _is_said(fix, said)]


def _of_file(project: Project, file: LessonFile, relevance: float) -> Applicable:
    """People reviewed it, so it ranks as an accepted lesson does."""
    match = Match(
        id=file.id,
        task_id=None,
        project=project.name,
        relevance=relevance,
        root_cause=RootCause.OTHER,
        confidence=1,
        state=State.VERIFIED,
        occurrences=1,
        file=file.file,
    )
    return Applicable(match, file.text)


def _is_said(fix: FixView, said: str) -> bool:
    """Whoever follows a file's lesson learns a fix that tells them to type the same."""
    to_type = re.findall("`[^`]+`", re.split(r", not `| for (?:the )?`", fix.text)[0])
    is_typed = fix.kind in (FixKind.COMMAND, FixKind.SETUP) and not fix.text.startswith("Leave")
    return is_typed and bool(to_type) and all(each in said for each in to_type)


def readable_members(store: Store, project: Project, lesson: AcceptedLesson) -> list[Reflection]:
    """The reflections that support a lesson, as far as the caller may read them."""
    members = store.members_of(lesson)
    return [each for each in members if project.within("all") in (None, each.project)]


class _Accepted(NamedTuple):
    lesson: AcceptedLesson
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
    lessons = [e for e in found if not e.retired and project.can_read(e, request.scope)]
    members = store.together(*(partial(_count_members, store, project, each) for each in lessons))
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
    own: Applicable | None,
    accepted: _Accepted | None,
) -> Iterator[Applicable]:
    """What one hit has to say. The accepted lesson that a reflection supports comes before it."""
    root_cause = own.match.root_cause if own else RootCause.OTHER
    if own and not project.reads(own.match.project, request.scope):
        own = None
        if project.is_confined:
            if request.role or request.root_cause:
                return  # Passing the filter would tell of another project's reflection.
            root_cause = RootCause.OTHER
    if accepted:
        lesson = accepted.lesson
        match = Match(
            id=lesson.id,
            task_id=own and own.match.task_id,
            project=project.view_of(lesson).project,
            relevance=round(hit.relevance, 3),
            root_cause=root_cause,
            confidence=1,
            state=State.VERIFIED,
            occurrences=accepted.members,
        )
        if own and lesson_key(own.lesson) == lesson_key(lesson.text):
            yield Applicable(match, lesson.text, own.approach, own.to_avoid)
            return
        yield Applicable(match, lesson.text)
    if own:
        yield own


def _of_reflection(reflection: Reflection, hit: Hit, origin: _Origin) -> Applicable:
    match = Match(
        id=reflection.id,
        task_id=origin.task_id,
        project=reflection.project,
        relevance=round(hit.relevance, 3),
        root_cause=reflection.root_cause,
        confidence=reflection.confidence,
        state=reflection.state,
        occurrences=reflection.occurrences,
    )
    approach = reflection.what_worked or reflection.next_time_approach
    return Applicable(match, reflection.lesson, approach, tuple(origin.attempts))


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
    return replace(found, hits=equal.hits)
