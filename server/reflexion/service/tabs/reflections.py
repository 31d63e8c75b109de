"""Reflections: the store by page or by search, and the failures that still wait."""

from reflexion.service.messages import FilledText, Label
from reflexion.service.recall.query import query
from reflexion.service.recall.request import QueryRequest
from reflexion.service.tabs.pages import PAGE_SIZE, Page, PageRequest
from reflexion.service.upkeep.stories import ListRequest, list_records
from reflexion.service.workspace import Workspace
from reflexion_store.records import Failure, Lesson, Reflection, RootCause, State

NEAREST = 5


class ReflectionsRequest(PageRequest):
    query: FilledText | None = None
    role: Label | None = None
    root_cause: RootCause | None = None
    state: State | None = None


class ReflectionsTab(Page):
    reflections: list[Reflection]
    roles: list[str]
    lessons: list[Lesson] = []
    relevance: dict[str, float] = {}
    is_recalled: bool = False
    """False for a search to which recall says nothing. The nearest are then listed."""


class PendingTab(Page):
    failures: list[Failure]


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
        relevance=relevance,
        is_recalled=is_recalled,
        roles=roles,
        notes=answer.notes,
    )
