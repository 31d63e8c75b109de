"""`query`: the lessons that apply to an error, or silence."""

from pydantic import Field

from reflexion.service.budget import clip, fit, json_size
from reflexion.service.intake import LIMITS, Intake, without_own_output
from reflexion.service.messages import Result
from reflexion.service.recall.advice import Match, advice_from
from reflexion.service.recall.request import DEFAULT_TOP_K, QueryRequest
from reflexion.service.views import describe_fix
from reflexion.service.workspace import SWITCHED_OFF, Project, Workspace
from reflexion_store import Store
from reflexion_store.search import Filter, Found, is_generic, shorten, signature

ANSWER_BUDGET = 2350
"""Characters of JSON for an answer with the default `topK`, leaving room for a note."""

_NO_MODEL = "Searched by keywords only. The server has no embedding model ready."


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
