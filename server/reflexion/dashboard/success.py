"""What the Success rate tab reads: the figures, what needs a person, and the advice behind both."""

from collections.abc import Iterable
from functools import partial

from reflexion.dashboard.pages import ASIDE, PAGE_SIZE, Page, PageRequest
from reflexion.service.base.arguments import Result
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons.files import asked_about
from reflexion.service.lessons.find import among
from reflexion.service.lessons.waiting import failure_to_ask_about, waiting_causes
from reflexion.service.stats.rules import said_again
from reflexion.service.stats.savings import CostlyCause, costliest_causes
from reflexion.service.stats.totals import Counts, StatsRequest, count
from reflexion.text.errors import focus
from reflexion_store.records import AcceptedLesson, Failure, Model, Showing, State, Struggle
from reflexion_store.tables.figures import Activity, Figure


class Told(Model):
    project: str
    text: str
    state: State
    is_file: bool


def success_tab(workspace: Workspace, request: StatsRequest) -> Counts:
    return count(workspace.store, workspace.project(request.project), request, with_trend=True)


class CausesTab(Result):
    repeated_rules: list[AcceptedLesson]
    causes: list[CostlyCause]
    waiting: list[CostlyCause]
    total_waiting: int
    failing: list[dict[str, str | int]]
    lessons: dict[str, Told]


def causes_tab(workspace: Workspace, request: StatsRequest) -> CausesTab:
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    figures = store.figures(scope, request.since)
    waiting, failing = waiting_causes(store, scope), figures.failing_lessons(PAGE_SIZE)
    return CausesTab(
        repeated_rules=said_again(store, scope, request.since),
        causes=costliest_causes(store, figures),
        waiting=[
            CostlyCause(**each._asdict() | {"cause": focus(failure.error)}, failure_id=failure.id)
            for each in waiting[:ASIDE]
            if (failure := failure_to_ask_about(store, each))
        ],
        total_waiting=len(waiting),
        failing=failing,
        lessons=_told(workspace, request.project, (each["id"] for each in failing)),
    )


class ProjectsTab(Result):
    projects: dict[str, Activity]


def projects_tab(workspace: Workspace, request: StatsRequest) -> ProjectsTab:
    """Each project's own failures, and what advice did for them."""
    figures = partial(workspace.store.figures, since=request.since)
    names = figures(None).projects()
    return ProjectsTab(projects={e: figures(e).activity("failures", "struggles") for e in names})


class AdviceRequest(PageRequest, StatsRequest):
    figure: Figure


class AdviceTab(Page):
    ids: list[str]
    """Of the struggles, showings or failures that the figure counts, newest first."""
    struggles: list[Struggle]
    showings: list[Showing]
    failures: dict[str, Failure]
    """Each error is cut down to the lines that state it."""
    lessons: dict[str, Told]


def advice_tab(workspace: Workspace, request: AdviceRequest) -> AdviceTab:
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    figures = store.figures(scope, request.since)
    total, ids = figures.behind(request.figure, PAGE_SIZE, request.offset)
    struggles = [*store.struggles.among(ids), *store.struggles.among(ids, by="failure_id")]
    occasions = {each.occasion for each in struggles} | store.showings.pluck("occasion", ids)
    showings = store.showings.among(occasions, by="occasion")
    failures = store.failures.among([*ids, *(each.failure_id for each in struggles)])
    return AdviceTab(
        total=total,
        ids=ids,
        struggles=struggles,
        showings=showings,
        failures={e.id: e.model_copy(update={"error": focus(e.error)}) for e in failures},
        lessons=_told(workspace, request.project, (each.lesson_id for each in showings)),
    )


def _told(workspace: Workspace, project: str | None, ids: Iterable[str]) -> dict[str, Told]:
    lessons = among(workspace.store, asked_about(workspace, project), ids)
    return {
        e.id: Told(project=e.project, text=e.text, state=e.state, is_file=not e.table)
        for e in lessons
    }
