"""The one answer to "what do we know of this failure?". A door only words it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from reflexion.search import Found
from reflexion.service.base.arguments import Result
from reflexion.service.base.workspace import SWITCHED_OFF, Project, Workspace
from reflexion.service.lessons.files import asked_about, files_of
from reflexion.service.lessons.fixes import FixView, fixes_for
from reflexion.service.lessons.lifecycle import note_shown
from reflexion.service.lessons.ranked import (
    DEFAULT_TOP_K,
    Applicable,
    Match,
    QueryRequest,
    applicable,
    search,
    searchable,
    with_files,
)
from reflexion.service.runs.struggles import note_added, note_advised
from reflexion.text.errors import focus
from reflexion.text.shorten import clip, fit, json_size
from reflexion.text.signature import is_generic, signature
from reflexion_store import Store
from reflexion_store.records import Failure, Model

ANSWER_BUDGET = 2350
"""Characters of JSON for an answer with the default `topK`, leaving room for a note."""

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
    lessons: Sequence[Applicable] = ()
    fixes: Sequence[FixView] = ()
    semantic: bool = False
    notes: Sequence[str] = ()
    found: Found | None = None
    """The search behind it, if there was one."""

    def recalled(self, top_k: int = DEFAULT_TOP_K) -> Recalled:
        """As a tool's result."""
        approaches = [fix.text for fix in self.fixes[:1]]
        approaches += [each.approach for each in self.lessons if each.approach]
        whole = Recalled(
            applicable_lessons=[each.lesson for each in self.lessons],
            suggested_approaches=list(dict.fromkeys(approaches)),
            approaches_to_avoid=list(dict.fromkeys(a for e in self.lessons for a in e.to_avoid)),
            matches=[each.match for each in self.lessons],
            fixes=list(self.fixes),
            semantic=self.semantic,
            notes=list(self.notes),
        )
        return _within_budget(whole, ANSWER_BUDGET * max(top_k, DEFAULT_TOP_K) // DEFAULT_TOP_K)

    def worded(self) -> list[str]:
        """The lessons, for a result with no `matches` to say which came from a file."""
        pairs = zip(self.recalled().applicable_lessons, self.lessons, strict=True)
        return [f"{text} ({e.match.file})" if e.match.file else text for text, e in pairs]

    def texts(self) -> list[str]:
        """The lessons, and then the fixes."""
        return [*self.worded(), *(fix.text for fix in self.fixes)]

    def put_on_trial(self, store: Store, failure: Failure, *, occasion: str) -> None:
        """For when all of it went to an agent."""
        if not (self.lessons or self.fixes):
            return
        ids = [each.match.file or each.match.id for each in self.lessons]
        with store.transaction():
            note_shown(store, (each.match.id for each in self.lessons), failure, occasion=occasion)
            self.note_given(store, failure, [*ids, *(e.id for e in self.fixes)], occasion=occasion)
            note_added(store, failure.project, "".join(self.texts()))

    def note_given(
        self, store: Store, failure: Failure, ids: Sequence[str], *, occasion: str
    ) -> None:
        """Count the failure as one that was advised, if any of this reached the agent."""
        if ids:
            answered = [fix.cause for fix in self.fixes if fix.id in ids]
            note_advised(store, failure, ids, answered, occasion=occasion)


def for_failure(
    workspace: Workspace, project: Project, error: str, line: str | None, *, wait: bool = True
) -> Advice:
    """It needs no stored failure. `line` is its command, as `Command.placed` gives it.

    With `wait` off it only reads, and does without an embedding model that is not loaded yet.
    """
    if is_generic(signature(error)):
        return Advice(fixes=_fixes(workspace.store, project, project.name, error, line))
    return for_text(workspace, project, QueryRequest(query=error), line=line, wait=wait)


def from_files(project: Project, error: str) -> Advice:
    """What can still be said when the store cannot be read."""
    if is_generic(signature(error)):
        return Advice()
    lessons, _ = with_files(project, QueryRequest(query=error), searchable(error), [], [])
    return Advice(lessons)


def for_text(
    workspace: Workspace,
    project: Project,
    request: QueryRequest,
    *,
    line: str | None = None,
    wait: bool = True,
) -> Advice:
    store = workspace.store
    text = searchable(request.query)
    within = project.within(request.scope)
    fixes, found = store.together(
        lambda: [] if request.is_filtered else _fixes(store, project, within, text, line),
        lambda: search(workspace, project, request, text, wait=wait),
    )
    lessons = applicable(store, project, request, found.hits)[: request.top_k]
    lessons, fixes = with_files(project, request, text, lessons, fixes)
    # The search's own note may name a folder of this machine.
    notes = [_NO_MODEL] if project.is_remote and found.notes else found.notes
    return Advice(lessons, fixes, found.semantic, [*project.notes_on(request.scope), *notes], found)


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
    if is_named and not (
        advice.lessons or advice.fixes or store.reflections.count_up_to(1, project=project.name)
    ):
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
    lessons = {each.id: each.lesson for each in store.reflections.among(ids)}
    lessons |= {each.id: each.text for each in store.lessons.among(ids)}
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
) -> list[FixView]:
    projects = [within, *project.also] if within else []
    return list(map(FixView.of, fixes_for(store, projects, project.root_for, error, line)))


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
