"""Current task and Attempt history: tasks, their attempts, commands and reviews."""

from reflexion.service.evidence.history import CommandHeat, HistoryRequest, history
from reflexion.service.gates.corrections import corrections_of
from reflexion.service.messages import Label, Result, ScopedRequest
from reflexion.service.tabs.pages import PAGE_SIZE, Page, PageRequest
from reflexion.service.trials.buffer import attempts_of, buffer_of, setbacks_of
from reflexion.service.trials.escalation import attempts_left
from reflexion.service.workspace import Workspace
from reflexion.terminal import Heat
from reflexion_store import Store
from reflexion_store.records import (
    Attempt,
    AttemptVerdict,
    Correction,
    Model,
    Reflection,
    Review,
    Run,
    Task,
)

ASIDE = 6
"""The length of a list beside the main one."""
RUNS_FOR_HEAT = 200


class RunView(Model):
    run: Run
    heat: Heat


class AttemptView(Model):
    attempt: Attempt
    task: Task | None
    check: RunView | None
    reflection: Reflection | None


class ReviewView(Model):
    review: Review
    corrections: list[Correction]


class TaskRequest(ScopedRequest):
    id: Label | None = None


class TaskTab(Result):
    task: Task | None = None
    attempts: list[AttemptView] = []
    attempts_left: int = 0
    buffer: list[str] = []
    subtasks: list[Task] = []
    runs: list[RunView] = []
    reviews: list[ReviewView] = []
    others: list[Task] = []


class AttemptsRequest(PageRequest):
    verdict: AttemptVerdict | None = None


class AttemptsTab(Page):
    attempts: list[AttemptView]
    commands: list[CommandHeat]
    reviews: list[ReviewView]


def task_tab(workspace: Workspace, request: TaskRequest) -> TaskTab:
    """The task with this id, or else the one that was last started or attempted."""
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    recent = store.tasks.latest(ASIDE, project=scope)
    if request.id:
        task = workspace.resolve(store.tasks, request.id, request.project)
    elif recent:
        last = store.attempts.latest(1, project=scope, since=recent[0].created_at)
        task = (store.tasks.get(last[0].task_id) if last else None) or recent[0]
    else:
        return TaskTab()
    return TaskTab(
        task=task,
        attempts=[_attempt(store, each) for each in attempts_of(store, task)],
        attempts_left=attempts_left(task),
        buffer=buffer_of(setbacks_of(store, task), task.buffer_cap),
        subtasks=store.tasks.all(parent_id=task.id),
        runs=[_run(each) for each in store.runs.latest(ASIDE, task_id=task.id)],
        reviews=[_review(store, each) for each in store.reviews.latest(ASIDE, task_id=task.id)],
        others=[each for each in recent if each.id != task.id],
    )


def attempts_tab(workspace: Workspace, request: AttemptsRequest) -> AttemptsTab:
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    attempts = store.attempts.latest(
        PAGE_SIZE, offset=request.offset, project=scope, verdict=request.verdict
    )
    runs = HistoryRequest(project=request.project, scope=request.scope, limit=RUNS_FOR_HEAT)
    return AttemptsTab(
        total=store.attempts.count(project=scope, verdict=request.verdict),
        attempts=[_attempt(store, each) for each in attempts],
        commands=history(workspace, runs).commands[:ASIDE],
        reviews=[_review(store, each) for each in store.reviews.latest(ASIDE, project=scope)],
    )


def _attempt(store: Store, attempt: Attempt) -> AttemptView:
    run = store.runs.get(attempt.run_id) if attempt.run_id else None
    if attempt.failure_id:
        drawn = store.reflections.of_failure(attempt.failure_id)
    else:
        drawn = store.reflections.among(filter(None, [attempt.reflection_id]))
    return AttemptView(
        attempt=attempt,
        task=store.tasks.get(attempt.task_id),
        check=_run(run) if run else None,
        reflection=next(iter(drawn), None),
    )


def _run(run: Run) -> RunView:
    return RunView(run=run, heat=Heat.of(run.heat))


def _review(store: Store, review: Review) -> ReviewView:
    return ReviewView(review=review, corrections=corrections_of(store, review))
