"""What the Reflections tab reads: each kind of record, and what an agent is told for a text."""

from typing import Self

from reflexion.dashboard.pages import PAGE_SIZE, Page, PageRequest
from reflexion.service.admin.show import ListRequest, ShowRequest, Story, list_records, show
from reflexion.service.advice.recall import Recalled, query
from reflexion.service.base.arguments import FilledText, Label
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons.accepted import every_accepted
from reflexion.service.lessons.files import LessonFile, asked_about, files_of
from reflexion.service.lessons.fix_text import as_a_rule
from reflexion.service.lessons.fixes import JudgedFix
from reflexion.service.lessons.ranked import QueryRequest
from reflexion.text.errors import focus
from reflexion.text.signature import lesson_key
from reflexion_store.records import AcceptedLesson, Failure, Model, Reflection, RootCause, State

NEAREST = 5


class ReflectionsRequest(PageRequest):
    query: FilledText | None = None
    role: Label | None = None
    root_cause: RootCause | None = None
    state: State | None = None


class ReflectionsTab(Page):
    reflections: list[Reflection]
    roles: list[str]
    lessons: list[AcceptedLesson] = []
    files: list[LessonFile] = []
    relevance: dict[str, float] = {}
    told: Recalled | None = None
    """What `query` answers. The filters narrow only the lists, which may hold more than this."""
    is_recalled: bool = False
    """False for a search to which recall says nothing."""


def reflections_tab(workspace: Workspace, request: ReflectionsRequest) -> ReflectionsTab:
    scope = workspace.project(request.project).within(request.scope)
    roles = sorted(workspace.store.figures(scope).reflections_by("role"))
    if request.query:
        return _search(workspace, request, roles)
    wanted = request.model_dump(exclude={"query"})
    listed = list_records(workspace, ListRequest(**wanted, limit=PAGE_SIZE))
    return ReflectionsTab(total=listed.total, reflections=listed.reflections, roles=roles)


def _search(workspace: Workspace, request: ReflectionsRequest, roles: list[str]) -> ReflectionsTab:
    store, asked = workspace.store, request.model_dump(include={"query", "project", "scope"})
    if request.project == workspace.project().name:
        asked["project"] = None  # An agent here names none, and so gets its neighbours' lessons.
    told = query(workspace, QueryRequest(**asked))
    asked |= request.model_dump(include={"role", "root_cause"})
    near = query(workspace, QueryRequest(**asked, top_k=PAGE_SIZE)).matches
    near = near or query(workspace, QueryRequest(**asked, top_k=NEAREST, min_relevance=0)).matches
    relevance = {each.id: each.relevance for each in near if request.state in (None, each.state)}
    files = files_of(asked_about(workspace, asked["project"])).lessons()
    return ReflectionsTab(
        total=len(relevance),
        reflections=list(filter(None, map(store.reflections.get, relevance))),
        lessons=list(filter(None, map(store.lessons.get, relevance))),
        files=[each for each in files if each.id in relevance],
        relevance=relevance,
        told=told,
        is_recalled=bool(told.matches or told.fixes),
        roles=roles,
        notes=told.notes,
    )


class LessonsTab(Page):
    lessons: list[AcceptedLesson]
    files: list[LessonFile]


def lessons_tab(workspace: Workspace, request: PageRequest) -> LessonsTab:
    """The store's, newest first, and then the checkout's."""
    project = asked_about(workspace, request.project)
    in_checkout = files_of(project)
    stored = [
        each.record
        for each in every_accepted(workspace.store, project)
        if project.can_read(each.record, request.scope)
    ]
    every: list[AcceptedLesson | LessonFile] = [*reversed(stored), *in_checkout.lessons()]
    page = every[request.offset :][:PAGE_SIZE]
    return LessonsTab(
        total=len(every),
        lessons=[each for each in page if isinstance(each, AcceptedLesson)],
        files=[each for each in page if isinstance(each, LessonFile)],
        notes=in_checkout.problems(),
    )


class FixRow(Model):
    fix: JudgedFix
    lesson_key: str

    @classmethod
    def of(cls, fix: JudgedFix) -> Self:
        return cls(fix=fix, lesson_key=lesson_key(as_a_rule(fix)))


class FixesTab(Page):
    fixes: list[FixRow]


def fixes_tab(workspace: Workspace, request: PageRequest) -> FixesTab:
    listed = list_records(
        workspace, ListRequest(**request.model_dump(), limit=PAGE_SIZE, fixes=True)
    )
    return FixesTab(total=listed.total, fixes=list(map(FixRow.of, listed.fixes)))


class PendingRequest(PageRequest):
    unfixed: bool = False


class PendingTab(Page):
    failures: list[Failure]
    statements: dict[str, str]
    """The lines that state each one's error, by its id."""


def pending_tab(workspace: Workspace, request: PendingRequest) -> PendingTab:
    store = workspace.store
    figures = store.figures(workspace.project(request.project).within(request.scope))
    ids = figures.pending_ids(PAGE_SIZE, request.offset, unfixed=request.unfixed)
    failures = store.failures.among(ids)[::-1]
    return PendingTab(
        total=figures.pending_failures(unfixed=request.unfixed),
        failures=failures,
        statements={each.id: focus(each.error) for each in failures},
    )


class StoryTab(Story):
    fix_rows: list[FixRow]
    """`fix`, or else `fixes`, as an agent is told them."""


def story_tab(workspace: Workspace, request: ShowRequest) -> StoryTab:
    story = show(workspace, request)
    fixes = [story.fix] if story.fix else story.fixes
    return StoryTab(**dict(story), fix_rows=list(map(FixRow.of, fixes)))
