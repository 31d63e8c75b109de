"""What the dashboard's tabs read. Each answer is one page, and none waits for mining."""

from contextlib import suppress
from datetime import datetime

from pydantic import Field

from reflexion.service.admin.show import ListRequest, list_records
from reflexion.service.base.arguments import FilledText, Label, Result, ScopedRequest
from reflexion.service.base.workspace import Workspace
from reflexion.service.gates.corrections import corrections_of
from reflexion.service.memory.advice import query
from reflexion.service.memory.lesson_files import LessonFile, shelf_of
from reflexion.service.memory.patterns import Pattern, is_stale, last_survey, patterns_of
from reflexion.service.memory.recall import QueryRequest
from reflexion.service.runs.history import CommandHeat, HistoryRequest, history
from reflexion.service.stats.totals import Counts, StatsRequest, count
from reflexion.service.tasks.buffer import attempts_of, buffer_of, setbacks_of
from reflexion.service.tasks.escalation import attempts_left
from reflexion.terminal import Heat
from reflexion_store import Store, StoreError, records
from reflexion_store.records import Lesson, Model, PatternStatus, Reflection, RootCause, Task

PAGE_SIZE = 20
ASIDE = 6
"""The length of a list beside the main one."""
RUNS_FOR_HEAT = 200
NEAREST = 5
MEMBERS_SHOWN = 25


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
    has_tasks: bool
    is_sample: bool
    root_causes: list[RootCause] = list(RootCause)


def overview(workspace: Workspace, request: ScopedRequest, *, is_sample: bool) -> Overview:
    """Unless a project is asked for, a folder with no records of its own shows the others."""
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    projects = store.figures(None).projects()
    is_chosen = request.project or request.scope == "all" or workspace.settings.project
    if scope not in projects and not is_chosen:
        scope = projects[0] if len(projects) == 1 else None
    return Overview(
        projects=sorted({*projects, scope} if scope else projects),
        project=scope,
        is_empty=scope not in projects if scope else not projects,
        has_tasks=bool(store.tasks.latest(1, project=scope)),
        is_sample=is_sample,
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
    verdict: records.AttemptVerdict | None = None


class AttemptsTab(Page):
    attempts: list[AttemptView]
    commands: list[CommandHeat]
    reviews: list[ReviewView]


def task_tab(workspace: Workspace, request: TaskRequest) -> TaskTab:
    """The task with this id, or else the one that was last started or attempted."""
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    with suppress(StoreError):  # A store that cannot be written can still be looked at.
        store.tasks.release_silent()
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


class ReflectionsRequest(PageRequest):
    query: FilledText | None = None
    role: Label | None = None
    root_cause: RootCause | None = None
    state: records.State | None = None


class ReflectionsTab(Page):
    reflections: list[Reflection]
    roles: list[str]
    lessons: list[Lesson] = []
    files: list[LessonFile] = []
    relevance: dict[str, float] = {}
    is_recalled: bool = False
    """False for a search to which recall says nothing. The nearest are then listed."""


class PendingTab(Page):
    failures: list[records.Failure]


def reflections_tab(workspace: Workspace, request: ReflectionsRequest) -> ReflectionsTab:
    scope = workspace.project(request.project).within(request.scope)
    roles = sorted(workspace.store.figures(scope).reflections_by("role"))
    if request.query:
        return _search(workspace, request, roles)
    wanted = request.model_dump(exclude={"query"})
    listed = list_records(workspace, ListRequest(**wanted, limit=PAGE_SIZE))
    return ReflectionsTab(total=listed.total, reflections=listed.reflections, roles=roles)


def pending_tab(workspace: Workspace, request: PageRequest) -> PendingTab:
    wanted = ListRequest(**request.model_dump(), limit=PAGE_SIZE, pending=True)
    listed = list_records(workspace, wanted)
    return PendingTab(total=listed.total, failures=listed.failures)


class PatternsTabRequest(PageRequest):
    status: PatternStatus | None = None


class PatternsTab(Page):
    patterns: list[Pattern]
    members: dict[str, str]
    """Each member's lesson, by its id."""
    lessons: dict[str, Lesson]
    mined_at: datetime | None
    stale: bool


def patterns_tab(workspace: Workspace, request: PatternsTabRequest) -> PatternsTab:
    """The most confident first, except that rejected ones come last."""
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    kept = last_survey(store, scope)
    wanted = [each for each in patterns_of(kept) if request.status in (None, each.status)]
    wanted.sort(key=lambda each: each.status is PatternStatus.REJECTED)
    page = wanted[request.offset :][:PAGE_SIZE]
    members = store.reflections.among(
        member for each in page for member in each.reflection_ids[:MEMBERS_SHOWN]
    )
    return PatternsTab(
        total=len(wanted),
        patterns=page,
        members={member.id: member.lesson for member in members},
        lessons={lesson.id: lesson for lesson in store.lessons.all()},
        mined_at=kept.created_at if kept else None,
        stale=is_stale(kept, store.occurrences.count(project=scope)),
    )


def success_tab(workspace: Workspace, request: StatsRequest) -> Counts:
    return count(workspace.store, workspace.project(request.project), request, with_trend=True)


def _search(workspace: Workspace, request: ReflectionsRequest, roles: list[str]) -> ReflectionsTab:
    store, wanted = workspace.store, request.model_dump(exclude={"offset", "state"})
    answer = query(workspace, QueryRequest(**wanted, top_k=PAGE_SIZE))
    is_recalled = bool(answer.matches)
    if not is_recalled:
        answer = query(workspace, QueryRequest(**wanted, top_k=NEAREST, min_relevance=0))
    relevance = {
        match.id: match.relevance
        for match in answer.matches
        if request.state in (None, match.state)
    }
    return ReflectionsTab(
        total=len(relevance),
        reflections=list(filter(None, map(store.reflections.get, relevance))),
        lessons=list(filter(None, map(store.lessons.get, relevance))),
        files=[e for e in shelf_of(workspace.project()).lessons() if e.id in relevance],
        relevance=relevance,
        is_recalled=is_recalled,
        roles=roles,
        notes=answer.notes,
    )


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


def _review(store: Store, review: records.Review) -> ReviewView:
    return ReviewView(review=review, corrections=corrections_of(store, review))
