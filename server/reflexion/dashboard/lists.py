"""What the Reflections tab reads: each kind of record, and what an agent is told for a text."""

import re
from typing import Self

from reflexion.dashboard.pages import PAGE_SIZE, Page, PageRequest
from reflexion.service.admin.show import ListRequest, ShowRequest, Story, judged, list_records, show
from reflexion.service.advice.recall import Recalled, query
from reflexion.service.base.arguments import FilledText, Label
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons.accepted import every_accepted
from reflexion.service.lessons.files import LessonFile, asked_about, files_of
from reflexion.service.lessons.find import among
from reflexion.service.lessons.fix_text import as_a_rule
from reflexion.service.lessons.fixes import JudgedFix
from reflexion.service.lessons.ranked import QueryRequest, searchable
from reflexion.text.errors import focus
from reflexion.text.signature import lesson_key, signature
from reflexion_store.records import (
    AcceptedLesson,
    Failure,
    Model,
    Reflection,
    RootCause,
    Run,
    State,
)
from reflexion_store.tables.mentions import mentioning

NEAREST = 5
MOST_WORDS = 30
"""A longer text is a log, which is not looked for word by word."""


class ReflectionsRequest(PageRequest):
    query: FilledText | None = None
    role: Label | None = None
    root_cause: RootCause | None = None
    state: State | None = None


class FixRow(Model):
    fix: JudgedFix
    lesson_key: str

    @classmethod
    def of(cls, fix: JudgedFix) -> Self:
        return cls(fix=fix, lesson_key=lesson_key(as_a_rule(fix)))


class ReflectionsTab(Page):
    reflections: list[Reflection]
    roles: list[str]
    lessons: list[AcceptedLesson] = []
    files: list[LessonFile] = []
    fixes: list[FixRow] = []
    failures: list[Failure] = []
    ids: list[str] = []
    """Those of all the lists, in their order."""
    relevance: dict[str, float] = {}
    told: Recalled | None = None
    """What `query` answers. The filters narrow only the lists, which may hold more than this."""
    projects: dict[str, str] = {}
    """Those of the fixes that are told."""


def reflections_tab(workspace: Workspace, request: ReflectionsRequest) -> ReflectionsTab:
    scope = workspace.project(request.project).within(request.scope)
    roles = workspace.store.figures(scope).role_names()
    if request.query:
        return _search(workspace, request, request.query, roles)
    wanted = request.model_dump(exclude={"query"})
    listed = list_records(workspace, ListRequest(**wanted, limit=PAGE_SIZE))
    return ReflectionsTab(total=listed.total, reflections=listed.reflections, roles=roles)


def _search(
    workspace: Workspace, request: ReflectionsRequest, text: str, roles: list[str]
) -> ReflectionsTab:
    """What recall tells, and a page of the rest: what it ranks near, then what has the words."""
    store, asked = workspace.store, request.model_dump(include={"query", "project", "scope"})
    if request.project == workspace.project().name:
        asked["project"] = None  # An agent here names none, and so gets its neighbours' lessons.
    project = asked_about(workspace, asked["project"])
    told = query(workspace, QueryRequest(**asked))
    asked |= request.model_dump(include={"role", "root_cause"})
    near = query(workspace, QueryRequest(**asked, top_k=PAGE_SIZE)).matches
    literal = _with_the_words(workspace, request, text)
    if not (near or literal):
        near = query(workspace, QueryRequest(**asked, top_k=NEAREST, min_relevance=0)).matches
    relevance = {each.id: each.relevance for each in near if request.state in (None, each.state)}
    above = {each.id for each in told.matches} | {each.id for each in told.fixes}
    found = [each for each in dict.fromkeys([*relevance, *literal]) if each not in above]
    ids = found[request.offset :][:PAGE_SIZE]
    return ReflectionsTab(
        total=len(found),
        ids=ids,
        reflections=store.reflections.among(ids),
        lessons=[each.record for each in every_accepted(store, project) if each.id in ids],
        files=[each for each in files_of(project).lessons() if each.id in ids],
        fixes=list(map(FixRow.of, judged(project, store.fixes.among(ids)))),
        failures=store.failures.among(ids),
        relevance=relevance,
        told=told,
        projects={each.id: each.project for each in store.fixes.among(above)},
        roles=roles,
        notes=told.notes,
    )


def _with_the_words(workspace: Workspace, request: ReflectionsRequest, text: str) -> list[str]:
    store, project = workspace.store, asked_about(workspace, request.project)
    # A fix's sentence is not stored, but the commands that it quotes are.
    words = " ".join(re.findall("`([^`]+)`", text) or [text]).split()
    words, signed = words * (len(words) <= MOST_WORDS), signature(searchable(text))
    scope = project.within(request.scope)
    wanted = request.model_dump(by_alias=False, include={"role", "root_cause", "state"})
    fixes, reflections = mentioning(store.db, words, signed, scope, **wanted)
    if request.role or request.root_cause:
        return reflections
    texts = {
        each.id: each.text
        for each in every_accepted(store, project)
        if project.can_read(each.record, request.scope)
    } | {each.id: each.text for each in files_of(project).lessons()}
    others = [
        key
        for key, said in texts.items()
        if words and all(word.casefold() in f"{key} {said}".casefold() for word in words)
    ]
    others += fixes
    if request.state:
        others = [each.id for each in among(store, project, others) if each.state is request.state]
    return [*store.failures.pluck("id", words[:1]), *others, *reflections]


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


class FixesTab(Page):
    fixes: list[FixRow]


def fixes_tab(workspace: Workspace, request: PageRequest) -> FixesTab:
    listed = list_records(
        workspace, ListRequest(**request.model_dump(), limit=PAGE_SIZE, fixes=True)
    )
    return FixesTab(total=listed.total, fixes=list(map(FixRow.of, listed.fixes)))


class PendingTab(Page):
    failures: list[Failure]
    """The latest with each error."""
    statements: dict[str, str]
    """The lines that state each one's error, by its id."""
    times: dict[str, int]


def pending_tab(workspace: Workspace, request: PageRequest) -> PendingTab:
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    errors = store.figures(scope).pending_errors()
    times = {each["id"]: each["times"] for each in errors[request.offset :][:PAGE_SIZE]}
    failures = store.failures.among(times)[::-1]
    statements = {each.id: focus(each.error) for each in failures}
    return PendingTab(total=len(errors), failures=failures, statements=statements, times=times)


class StoryTab(Story):
    fix_rows: list[FixRow]
    """`fix`, or else `fixes`, as an agent is told them."""
    statements: dict[str, str]
    passes: list[Run]
    """The runs that proved those fixes or verified the lesson, oldest first."""


def story_tab(workspace: Workspace, request: ShowRequest) -> StoryTab:
    store, story = workspace.store, show(workspace, request)
    fixes = [story.fix] if story.fix else story.fixes
    verifying = store.links.pluck("from_id", [(story.reflection or request).id], by="to_id")
    return StoryTab(
        **dict(story),
        fix_rows=list(map(FixRow.of, fixes)),
        statements={each.id: focus(each.error) for each in story.failures},
        passes=store.runs.among([*verifying, *(each.run_id for each in fixes)]),
    )
