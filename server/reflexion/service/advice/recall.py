"""The one answer to "what do we know of this failure?". A door only words it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import Field

from reflexion.search import Found, Hit
from reflexion.service.base.arguments import Result
from reflexion.service.base.workspace import SWITCHED_OFF, Project, Workspace
from reflexion.service.lessons.files import (
    FileLesson,
    LessonFiles,
    asked_about,
    can_be_followed,
    files_of,
)
from reflexion.service.lessons.find import among
from reflexion.service.lessons.fixes import FixLesson, FixView, fixes_for, is_spelled_out
from reflexion.service.lessons.lesson import Lesson, Match
from reflexion.service.lessons.ranked import (
    DEFAULT_TOP_K,
    QueryRequest,
    applicable,
    for_silent_failure,
    search,
    searchable,
)
from reflexion.service.lessons.waiting import shared_causes
from reflexion.text.errors import focus
from reflexion.text.shorten import clip, fit, json_size
from reflexion.text.signature import is_generic, signature
from reflexion_store import Store
from reflexion_store.database import Row
from reflexion_store.records import Model

ANSWER_BUDGET = 2350
"""Characters of JSON for an answer with the default `topK`, leaving room for a note."""

CAUSE_RELEVANCE = 0.9
"""Of a lesson that is found by its cause, and so has no score."""

_NO_MODEL = "Searched by keywords only. The server has no embedding model ready."


class Recalled(Result):
    applicable_lessons: list[str] = []
    suggested_approaches: list[str] = Field([], description="What worked, or what to try.")
    approaches_to_avoid: list[str] = Field([], description="Attempts that failed.")
    matches: list[Match] = Field([], description="In the order of applicableLessons.")
    fixes: list[FixView] = Field([], description="What got past its causes before, best first.")
    semantic: bool = Field(False, description="Whether meaning was compared, as well as words.")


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


@dataclass(frozen=True)
class Advice:
    lessons: Sequence[Lesson] = ()
    """Those that were matched to the error's words, best first, and then the fixes."""
    semantic: bool = False
    notes: Sequence[str] = ()
    found: Found | None = None
    """The search behind it, if there was one."""

    @property
    def matched(self) -> list[Lesson]:
        return [each for each in self.lessons if each.match]

    @property
    def matches(self) -> list[Match]:
        return [each.match for each in self.lessons if each.match]

    @property
    def fixes(self) -> list[FixView]:
        return [FixView.of(each.fix) for each in self.lessons if each.fix]

    def recalled(self, top_k: int = DEFAULT_TOP_K) -> Recalled:
        """As a tool's result."""
        approaches = [fix.text for fix in self.fixes[:1]]
        approaches += [each.approach for each in self.lessons if each.approach]
        whole = Recalled(
            applicable_lessons=[each.text for each in self.matched],
            suggested_approaches=list(dict.fromkeys(approaches)),
            approaches_to_avoid=list(dict.fromkeys(a for e in self.lessons for a in e.to_avoid)),
            matches=self.matches,
            fixes=self.fixes,
            semantic=self.semantic,
            notes=list(self.notes),
        )
        return _within_budget(whole, ANSWER_BUDGET * max(top_k, DEFAULT_TOP_K) // DEFAULT_TOP_K)

    def worded(self) -> list[str]:
        """The lessons, for a result with no `matches` to say which came from a file."""
        pairs = zip(self.recalled().applicable_lessons, self.matches, strict=True)
        return [f"{text} ({match.file})" if match.file else text for text, match in pairs]

    def texts(self) -> list[str]:
        """The lessons, and then the fixes."""
        return [*self.worded(), *(fix.text for fix in self.fixes)]


def for_failure(
    workspace: Workspace, project: Project, error: str, line: str | None, *, wait: bool = True
) -> Advice:
    """It needs no stored failure. `line` is its command, as `Command.placed` gives it.

    With `wait` off it does without an embedding model that is not loaded yet.
    """
    request = QueryRequest(query=error)
    if not is_generic(signed := signature(error)):
        advice = for_text(workspace, project, request, line=line, wait=wait)
        return replace(advice, lessons=[e for e in advice.lessons if not e.waits_for_its_act])
    store = workspace.store
    lessons = for_silent_failure(store, project, signed, line or "")[:DEFAULT_TOP_K]
    return Advice([*lessons, *_fixes(store, project, project.name, error, line)])


def from_files(project: Project, error: str) -> Advice:
    """What can still be said when the store cannot be read."""
    if is_generic(signature(error)):
        return Advice()
    return Advice(_with_files(project, QueryRequest(query=error), searchable(error), []))


def for_text(
    workspace: Workspace,
    project: Project,
    request: QueryRequest,
    *,
    line: str | None = None,
    wait: bool = True,
) -> Advice:
    store, text, within = workspace.store, searchable(request.query), project.within(request.scope)
    projects = [within, *project.also] if within and not request.is_filtered else []
    fixes, taught, found = store.together(
        lambda: [] if request.is_filtered else _fixes(store, project, within, text, line),
        lambda: store.struggles.lessons_on(projects, shared_causes(text)),
        lambda: search(workspace, project, request, text, wait=wait),
    )
    taught = [row for row in taught if row["confidence"] >= project.settings.min_confidence]
    ranked = applicable(store, project, request, _with_taught(found.hits, taught, request))
    told = {each.original.id for each in ranked[: request.top_k]}
    fixes = [e for e in fixes if not any(_replaces(row, e) for row in taught if row["id"] in told)]
    offered = {each.id for each in fixes}
    stored = [each for each in ranked if each.source_id not in offered][: request.top_k]
    lessons = _with_files(project, request, text, [*stored, *fixes])
    # The search's own note may name a folder of this machine.
    notes = [_NO_MODEL] if project.is_remote and found.notes else found.notes
    return Advice(lessons, found.semantic, [*project.notes_on(request.scope), *notes], found)


def _with_taught(hits: list[Hit], taught: Sequence[Row], request: QueryRequest) -> list[Hit]:
    """A lesson on the error's very cause is told, however little the two errors' words agree."""
    if request.high_confidence_only or (request.min_relevance or 0) > CAUSE_RELEVANCE:
        return hits
    found = {hit.subject_id for hit in hits}
    newest = {row["cause"]: row for row in reversed(taught)}.values()
    by_cause = [
        Hit(row["id"], row["occurrence_id"], CAUSE_RELEVANCE, ["written for this cause"].copy)
        for row in newest
        if row["id"] not in found
    ]
    return sorted([*hits, *by_cause], key=lambda hit: -hit.relevance) if by_cause else hits


def _replaces(taught: Row, lesson: Lesson) -> bool:
    """A model that had seen a fix says it better. A person's words stay."""
    if not lesson.fix or lesson.is_by_a_person or lesson.fix.cause != taught["cause"]:
        return False
    return lesson.fix.created_at < datetime.fromisoformat(taught["created_at"])


def _with_files(
    project: Project, request: QueryRequest, text: str, stored: Sequence[Lesson]
) -> list[Lesson]:
    """The checkout's files come first, and each takes the place of what it was shared from."""
    files = LessonFiles() if request.role or request.root_cause else files_of(project)
    by_id: dict[str, Lesson] = {
        file.id: FileLesson.of(file, project.name, likeness.relevance)
        for file, likeness in files.answering(text)
        if likeness.relevance >= (request.min_relevance or 0) and can_be_followed(file, project)
    }
    said = "\n".join(each.text for each in by_id.values())
    for each in stored:
        if file := files.in_place_of(each):
            relevance = each.match.relevance if each.match else CAUSE_RELEVANCE
            by_id.setdefault(file.id, FileLesson.of(file, project.name, relevance))
        elif not (each.fix and is_spelled_out(each.fix, said)):
            by_id.setdefault(each.id, each)
    matched = [each for each in by_id.values() if each.match][: request.top_k]
    return [*matched, *(each for each in by_id.values() if each.fix)]


def query(workspace: Workspace, request: QueryRequest) -> Recalled:
    return _answer(workspace, asked_about(workspace, request.project), request).recalled(
        request.top_k
    )


def _answer(workspace: Workspace, project: Project, request: QueryRequest) -> Advice:
    if not project.settings.enabled:
        return Advice(notes=[SWITCHED_OFF])
    store = workspace.store
    advice = for_text(workspace, project, request)
    is_named = request.project and request.scope == "project" and not project.is_confined
    if is_named and not (advice.lessons or store.reflections.count_up_to(1, project=project.name)):
        note = f"The project {project.name} has no reflection. Check its name, or widen `scope`."
        return replace(advice, notes=[*advice.notes, note])
    return advice


def explain(workspace: Workspace, request: QueryRequest) -> Explained:
    store, text = workspace.store, searchable(request.query)
    project = asked_about(workspace, request.project)
    advice = _answer(workspace, project, request)
    found, answer = advice.found, advice.recalled(request.top_k)
    hits = [*found.hits, *found.held_back] if found else []
    ids = [hit.subject_id for hit in hits]
    lessons = {each.id: each.text for each in among(store, project, ids)}
    candidates = [
        Candidate(
            id=file.id,
            lesson=file.text,
            relevance=likeness.relevance,
            matched=any(each.id == file.id for each in answer.matches),
            reasons=[f"{file.file}: {likeness.reason}"],
        )
        for file, likeness in files_of(project).answering(text)
    ]
    candidates += [
        Candidate(
            id=hit.subject_id,
            lesson=lessons.get(hit.subject_id, ""),
            relevance=round(hit.relevance, 3),
            matched=found is not None and hit in found.hits,
            reasons=hit.reasons,
        )
        for hit in hits
    ]
    return Explained(
        **dict(answer),
        focus=focus(text),
        threshold=found.threshold if found else 0,
        candidates=candidates,
    )


def _fixes(
    store: Store, project: Project, within: str | None, error: str, line: str | None
) -> list[Lesson]:
    projects = [within, *project.also] if within else []
    return [
        FixLesson.of(e, project) for e in fixes_for(store, projects, project.root_for, error, line)
    ]


def _within_budget(answer: Recalled, budget: int) -> Recalled:
    """An answer lands in an agent's context. Lessons are the last thing to be cut from it."""
    excess = json_size(answer.model_dump(mode="json", exclude={"fixes"})) - budget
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
