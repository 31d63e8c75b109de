"""The lessons that apply to a text, or silence."""

from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import Field

from reflexion.service.base.arguments import (
    LIMITS,
    FilledText,
    Intake,
    Label,
    Result,
    ScopedRequest,
    Share,
    without_own_output,
)
from reflexion.service.base.workspace import SWITCHED_OFF, Project, Workspace
from reflexion.service.memory.index import members_of
from reflexion.service.memory.reflections import describe_fix
from reflexion.text.shorten import clip, fit, json_size
from reflexion.text.signature import lesson_key
from reflexion_store import Store
from reflexion_store.records import Lesson, LinkType, Model, Reflection, RootCause, State
from reflexion_store.search import Filter, Found, Hit, focus, is_generic, shorten, signature

DEFAULT_TOP_K = 3

ATTEMPTS_PER_MATCH = 3

ANSWER_BUDGET = 2350
"""Characters of JSON for an answer with the default `topK`, leaving room for a note."""

_NO_MODEL = "Searched by keywords only. The server has no embedding model ready."


class QueryRequest(ScopedRequest):
    query: FilledText = Field(description="The failing output, verbatim, or the problem in words.")
    top_k: int = Field(DEFAULT_TOP_K, ge=1, le=50)
    high_confidence_only: bool = False
    min_relevance: Share | None = Field(None, description="0 gives the nearest, however far.")
    root_cause: RootCause | None = None
    role: Label | None = Field(None, description="Only this role's lessons.")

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


class Recalled(Result):
    applicable_lessons: list[str] = []
    suggested_approaches: list[str] = Field([], description="What worked, or what to try.")
    approaches_to_avoid: list[str] = Field([], description="Attempts that failed.")
    matches: list[Match] = Field([], description="In the order of applicableLessons.")
    semantic: bool = Field(False, description="Whether meaning was compared, as well as words.")


def query(workspace: Workspace, request: QueryRequest) -> Recalled:
    project = workspace.project(request.project)
    if not project.settings.enabled:
        return Recalled(notes=[SWITCHED_OFF])
    store = workspace.store
    recalled = recall(store, project, request)
    is_named = request.project and request.scope == "project" and not project.is_confined
    if is_named and not (
        recalled.matches or store.reflections.count_up_to(1, project=project.name)
    ):
        note = f"The project {project.name} has no reflection. Check its name, or widen `scope`."
        return recalled.model_copy(update={"notes": [*recalled.notes, note]})
    return recalled


def recall(store: Store, project: Project, request: QueryRequest, *, wait: bool = True) -> Recalled:
    """With `wait` off, an embedding model that is not loaded yet is done without."""
    text = searchable(request.query)
    found = search(store, project, request, text, wait=wait)
    advice = advice_from(store, project, request, found.hits)[: request.top_k]

    approaches = [each.approach for each in advice]
    if not advice and not request.is_filtered and not is_generic(signed := signature(text)):
        # Nobody reflected on this error, but it may have been fixed before.
        fix = store.fixes.newest(project=project.within(request.scope), signature=signed)
        if fix and not store.reflections.of_failure(fix.failure_id):
            approaches.append(describe_fix(fix))

    # The search's own note may name a folder of this machine.
    notes = [_NO_MODEL] if project.is_remote and found.notes else found.notes
    return _within_budget(
        Recalled(
            applicable_lessons=[each.lesson for each in advice],
            suggested_approaches=list(dict.fromkeys(filter(None, approaches))),
            approaches_to_avoid=list(dict.fromkeys(a for each in advice for a in each.to_avoid)),
            matches=[each.match for each in advice],
            semantic=found.semantic,
            notes=[*project.notes_on(request.scope), *notes],
        ),
        ANSWER_BUDGET * max(request.top_k, DEFAULT_TOP_K) // DEFAULT_TOP_K,
    )


def searchable(text: str) -> str:
    """A query in the form that errors are stored in, so that their signatures compare."""
    return shorten(Intake().clean(without_own_output(text)).strip(), LIMITS["error"])


def search(
    store: Store, project: Project, request: QueryRequest, text: str, *, wait: bool = True
) -> Found:
    settings, threshold = project.settings, request.min_relevance
    wanted = Filter(
        project=project.within(request.scope),
        root_cause=request.root_cause,
        role=request.role,
        min_confidence=settings.min_confidence,
        high_confidence_only=request.high_confidence_only,
    )
    return store.search.find(
        text,
        wanted,
        top_k=request.top_k,
        min_relevance=settings.min_relevance if threshold is None else threshold,
        wait=wait,
    )


def _within_budget(answer: Recalled, budget: int) -> Recalled:
    """An answer lands in an agent's context. Lessons are the last thing to be cut from it."""
    excess = json_size(answer.model_dump(mode="json")) - budget
    if excess <= 0:
        return answer
    lessons, approaches = answer.applicable_lessons, answer.suggested_approaches
    room = json_size([*lessons, *approaches, *answer.approaches_to_avoid]) - excess
    kept_attempts = answer.approaches_to_avoid[: len(lessons) + 1]
    rest = [*approaches, *(clip(attempt, 200) for attempt in kept_attempts)]
    lessons = fit(lessons, max(room - json_size(rest), room * 2 // 3))
    rest = fit(rest, room - json_size(lessons))
    note = "Long texts were cut; `reflexion show ID` or reflexion://reflections/ID has them whole."
    return answer.model_copy(
        update={
            "applicable_lessons": lessons,
            "suggested_approaches": rest[: len(approaches)],
            "approaches_to_avoid": rest[len(approaches) :],
            "notes": [*answer.notes, note],
        }
    )


class Candidate(Model):
    id: str
    lesson: str
    relevance: float
    matched: bool
    reasons: list[str]


class Explained(Recalled):
    focus: str = Field(description="The lines of the query that were taken to state the error.")
    threshold: float
    candidates: list[Candidate]


def explain(workspace: Workspace, request: QueryRequest) -> Explained:
    store, text = workspace.store, searchable(request.query)
    found = search(store, workspace.project(request.project), request, text)
    hits = [*found.hits, *found.held_back]
    ids = [hit.subject_id for hit in hits]
    lessons = {each.id: each.lesson for each in store.reflections.among(ids)}
    lessons |= {each.id: each.text for each in store.lessons.among(ids)}
    candidates = [
        Candidate(
            id=hit.subject_id,
            lesson=lessons.get(hit.subject_id, ""),
            relevance=round(hit.relevance, 3),
            matched=hit in found.hits,
            reasons=hit.reasons,
        )
        for hit in hits
    ]
    return Explained(
        **dict(query(workspace, request)),
        focus=focus(text),
        threshold=found.threshold,
        candidates=candidates,
    )
