"""What the Success rate tab reads: the figures, what needs a person, and the advice behind both."""

from collections.abc import Iterable

from reflexion.dashboard.pages import ASIDE, PAGE_SIZE, Page, PageRequest
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons.files import asked_about
from reflexion.service.lessons.find import among
from reflexion.service.lessons.waiting import failure_to_ask_about, waiting_causes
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


class SuccessTab(Counts):
    repeated_rules: list[AcceptedLesson]
    causes: list[CostlyCause]
    waiting: list[CostlyCause]
    total_waiting: int
    failing: list[dict[str, str | int]]
    lessons: dict[str, Told]
    projects: dict[str, Activity]
    """Each project's own totals, when all are counted."""


def success_tab(workspace: Workspace, request: StatsRequest) -> SuccessTab:
    store = workspace.store
    counts = count(store, workspace.project(request.project), request, with_trend=True)
    figures = store.figures(counts.project, request.since)
    waiting, failing = waiting_causes(store, counts.project), figures.failing_lessons(PAGE_SIZE)
    lessons = _told(workspace, request.project, (each["lesson_id"] for each in failing))
    return SuccessTab(
        **dict(counts),
        repeated_rules=[store.lessons.resolve(each.id) for each in counts.rules_said_again],
        causes=costliest_causes(store, figures),
        waiting=[
            CostlyCause(**each._asdict() | {"cause": focus(failure.error)}, failure_id=failure.id)
            for each in waiting[:ASIDE]
            if (failure := failure_to_ask_about(store, each))
        ],
        total_waiting=len(waiting),
        failing=[{"id": each.pop("lesson_id"), **each} for each in failing],
        lessons=lessons,
        projects={
            name: store.figures(name, request.since).activity()
            for name in ([] if counts.project else figures.projects())
        },
    )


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
