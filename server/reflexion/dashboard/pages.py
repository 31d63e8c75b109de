"""What the dashboard's tabs read. Each answer is one page, and none waits for mining."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import Field

from reflexion.service.base.arguments import Label, Result, ScopedRequest
from reflexion.service.base.workspace import Workspace
from reflexion.service.gates.corrections import corrections_of
from reflexion.service.lessons.files import files_of
from reflexion.service.lessons.patterns import (
    Pattern,
    Threshold,
    is_stale,
    last_survey,
    patterns_of,
    shortlist,
)
from reflexion.service.lessons.surveyor import mine_in_background
from reflexion.service.runs.history import CommandHeat, HistoryRequest, history
from reflexion.service.tasks.buffer import attempts_of, buffer_of, setbacks_of
from reflexion.service.tasks.escalation import attempts_left
from reflexion.terminal import Heat
from reflexion.text.errors import focus
from reflexion.text.signature import lesson_key
from reflexion_store import Store, StoreError, records
from reflexion_store.records import AcceptedLesson, Model, PatternStatus, Reflection, Task

PAGE_SIZE = 20
ASIDE = 6
"""The length of a list beside the main one."""
RUNS_FOR_HEAT = 200
MEMBERS_SHOWN = 25
UNDER_WAY = timedelta(days=1)
"""An open task that began longer ago is taken to have been left."""


class PageRequest(ScopedRequest):
    offset: int = Field(0, ge=0, lt=2**31)


class Page(Result):
    total: int
    page_size: int = PAGE_SIZE


class Overview(Result):
    projects: list[str]
    project: str | None
    """None when every project is shown."""
    is_empty: bool
    is_sample: bool
    min_confidence: float
    pins: dict[str, str]
    """The id of each pinned lesson, by that of the reflection or the fix that it was made from.

    And by `PROJECT LESSON_KEY`, since all that says the same shares one pin.
    """
    root_causes: list[records.RootCause] = list(records.RootCause)


def overview(workspace: Workspace, request: ScopedRequest, *, is_sample: bool) -> Overview:
    """Unless a project is asked for, a folder with no records of its own shows the others."""
    store, here, project = workspace.store, workspace.project(), workspace.project(request.project)
    scope, lessons = project.within(request.scope), store.lessons.all()
    projects = {*store.figures(None).projects(), *(each.project for each in lessons)}
    if files_of(here).lessons():
        projects.add(here.name)
    is_chosen = request.project or request.scope == "all" or workspace.settings.project
    if scope not in projects and not is_chosen:
        scope = min(projects) if len(projects) == 1 else None
    is_empty = scope not in projects if scope else not projects
    pinned = [each for each in lessons if each.pinned and not each.retired]
    pins = {f"{each.project} {lesson_key(each.text)}": each.id for each in pinned}
    return Overview(
        projects=sorted({*projects, scope} if scope else projects),
        project=scope,
        is_empty=is_empty and not any(each.is_global for each in lessons),
        is_sample=is_sample,
        min_confidence=project.settings.min_confidence,
        pins=pins | {each.source_id: each.id for each in pinned if each.source_id},
    )


class RunView(Model):
    run: records.Run
    heat: Heat


class AttemptView(Model):
    attempt: records.Attempt
    task: Task | None
    check: RunView | None
    reflection: Reflection | None


class ReviewView(Model):
    review: records.Review
    corrections: list[records.Correction]
    task: Task | None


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
    total_reviews: int = 0
    others: list[Task] = []
    under_way: list[Task] = []
    """Oldest first, so that each keeps its place."""


class WorkRequest(PageRequest):
    task_id: Label | None = None


class AttemptsRequest(WorkRequest):
    verdict: records.AttemptVerdict | Literal["failed"] | None = None
    failure_id: Label | None = None
    """Only the attempts that ended in the same error as this failure."""


class AttemptsTab(Page):
    attempts: list[AttemptView]
    commands: list[CommandHeat]
    reviews: list[ReviewView]
    total_reviews: int
    tasks: list[Task]
    """To filter by: the newest, and the one that is chosen."""
    error: str | None
    """That of the failure that is chosen."""


class ReviewsTab(Page):
    reviews: list[ReviewView]
    task: Task | None


class TasksTab(Page):
    tasks: list[Task]


def task_tab(workspace: Workspace, request: TaskRequest) -> TaskTab:
    """The task with this id, or else the one that was last started or attempted."""
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    _close_killed_heals(store)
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
        reviews=_reviews(store, ASIDE, task_id=task.id),
        total_reviews=store.reviews.count(task_id=task.id),
        under_way=store.tasks.latest(
            ASIDE, project=scope, status=records.TaskStatus.OPEN, since=records.now() - UNDER_WAY
        )[::-1],
        others=[each for each in recent if each.id != task.id],
    )


def attempts_tab(workspace: Workspace, request: AttemptsRequest) -> AttemptsTab:
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    failure = store.failures.resolve(request.failure_id) if request.failure_id else None
    total, attempts = store.attempts.page(
        PAGE_SIZE,
        request.offset,
        project=scope,
        task_id=request.task_id,
        verdict=request.verdict,
        like=failure,
    )
    runs = HistoryRequest(project=request.project, scope=request.scope, limit=RUNS_FOR_HEAT)
    tasks = store.tasks.latest(PAGE_SIZE, project=scope)
    tasks += store.tasks.among({request.task_id or ""} - {each.id for each in tasks})
    return AttemptsTab(
        total=total,
        attempts=[_attempt(store, each) for each in attempts],
        commands=history(workspace, runs).commands,
        reviews=_reviews(store, ASIDE, project=scope, task_id=request.task_id),
        total_reviews=store.reviews.count(project=scope, task_id=request.task_id),
        tasks=tasks,
        error=focus(failure.error) if failure else None,
    )


def reviews_tab(workspace: Workspace, request: WorkRequest) -> ReviewsTab:
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    wanted = {"project": scope, "task_id": request.task_id}
    return ReviewsTab(
        total=store.reviews.count(**wanted),
        reviews=_reviews(store, PAGE_SIZE, offset=request.offset, **wanted),
        task=store.tasks.get(request.task_id) if request.task_id else None,
    )


def tasks_tab(workspace: Workspace, request: PageRequest) -> TasksTab:
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    _close_killed_heals(store)
    tasks = store.tasks.latest(PAGE_SIZE, offset=request.offset, project=scope)
    return TasksTab(total=store.tasks.count(project=scope), tasks=tasks)


class PatternsTabRequest(PageRequest):
    status: PatternStatus | None = None
    suggested: bool = False
    """Leave out the candidates that `suggest` would."""


class PatternsTab(Page):
    patterns: list[Pattern]
    members: dict[str, str]
    """Each member's lesson, by its id."""
    lessons: dict[str, AcceptedLesson]
    projects: dict[str, list[str]]
    """Those of each pattern's members, by its id."""
    decided: dict[str, records.Decision]
    """As they are now, however old the patterns."""
    threshold: Threshold
    left_out: int
    mined_at: datetime | None
    stale: bool


def patterns_tab(workspace: Workspace, request: PatternsTabRequest) -> PatternsTab:
    """The most confident first, so that a decision moves none of them."""
    store, project = workspace.store, workspace.project(request.project)
    scope, floor = project.within(request.scope), project.settings.min_confidence
    kept = last_survey(store, scope)
    stale = is_stale(kept, store.occurrences.count(project=scope))
    every = patterns_of(kept)
    chosen = shortlist(store, scope, every)
    candidates = {each.id for each in every if each.status is PatternStatus.CANDIDATE}
    below = candidates - {each.id for each in (*chosen.above, *chosen.from_below)}
    left_out = below if request.suggested else set()
    wanted = [e for e in every if request.status in (None, e.status) and e.id not in left_out]
    page = wanted[request.offset :][:PAGE_SIZE]
    members = store.reflections.among(
        member for each in page for member in each.reflection_ids[:MEMBERS_SHOWN]
    )
    return PatternsTab(
        total=len(wanted),
        patterns=page,
        members={member.id: member.lesson for member in members},
        lessons={lesson.id: lesson for lesson in store.lessons.all()},
        projects={
            each.id: sorted(store.reflections.pluck("project", each.reflection_ids))
            for each in page
        },
        decided={
            each.id: each
            for status in (PatternStatus.ACCEPTED, PatternStatus.REJECTED)
            for each in store.decisions.all(status=status)
        },
        threshold=chosen.threshold,
        left_out=len(left_out),
        mined_at=kept.created_at if kept else None,
        stale=stale,
        notes=mine_in_background(workspace, scope, floor, kept) if stale else [],
    )


def _close_killed_heals(store: Store) -> None:
    with suppress(StoreError):  # A store that cannot be written can still be looked at.
        store.tasks.release_silent()


def _attempt(store: Store, attempt: records.Attempt) -> AttemptView:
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


def _run(run: records.Run) -> RunView:
    return RunView(run=run, heat=Heat.of(run.heat))


def _reviews(store: Store, limit: int, **wanted: Any) -> list[ReviewView]:
    return [
        ReviewView(review=e, corrections=corrections_of(store, e), task=store.tasks.get(e.task_id))
        for e in store.reviews.latest(limit, **wanted)
    ]
