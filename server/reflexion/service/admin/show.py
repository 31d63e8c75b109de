"""`list` and `show`: the store's records as a person reads them."""

from typing import Any

from pydantic import Field

from reflexion.service.base.arguments import Label, Request, Result, ScopedRequest
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.lessons.accepted import every_accepted
from reflexion.service.lessons.files import LessonFile, asked_about, files_of
from reflexion.service.lessons.find import find_record
from reflexion.service.lessons.fixes import JudgedFix
from reflexion.service.lessons.lesson import Lesson
from reflexion.service.lessons.ranked import readable_members
from reflexion.service.lessons.reflections import LinkView, ReflectionLesson
from reflexion_store import Store
from reflexion_store.records import (
    AcceptedLesson,
    Applied,
    Episode,
    Event,
    EventKind,
    Failure,
    Fix,
    Moment,
    Occurrence,
    Reflection,
    RootCause,
    Showing,
    State,
)

STORY_LENGTH = 10


class ListRequest(ScopedRequest):
    limit: int = Field(20, ge=1, le=1000)
    offset: int = Field(0, ge=0, lt=2**31)
    role: Label | None = None
    root_cause: RootCause | None = None
    state: State | None = None
    pending: bool = Field(False, description="List the failures with no reflection instead.")
    fixes: bool = Field(False, description="List only fixes.")


class Listed(Result):
    total: int
    reflections: list[Reflection] = []
    failures: list[Failure] = []
    fixes: list[JudgedFix] = Field([], description="A page of them too, unless a filter is given.")
    total_fixes: int = 0
    files: list[LessonFile] = Field([], description="A page of this checkout's, if no filter is.")
    total_files: int = 0
    lessons: list[AcceptedLesson] = Field(
        [], description="Likewise of pinned ones, then accepted ones."
    )
    total_lessons: int = 0


class ShowRequest(Request):
    id: Label


class Story(Result):
    """A reflection with its failures; a failure with its fixes; a fix; a lesson; or a file."""

    reflection: Reflection | None = None
    lesson: AcceptedLesson | None = None
    fix: JudgedFix | None = None
    file: LessonFile | None = None
    members: list[Reflection] = Field([], description="The reflections that support the lesson.")
    failures: list[Failure] = Field([], description="Newest first, as are the lists below.")
    episodes: list[Episode] = Field([], description="What followed those failures.")
    other_sources: list[Occurrence] = Field([], description="Where it was drawn with no failure.")
    fixes: list[JudgedFix] = Field(
        [], description="Those of `failures`, then others that it led to."
    )
    events: list[Event] = []
    showings: list[Showing] = Field([], description="When it was told, and what came of it.")
    links: list[LinkView] = []
    times_shown: int = 0
    times_helped: int = 0


def list_records(workspace: Workspace, request: ListRequest) -> Listed:
    project = asked_about(workspace, request.project)
    store, scope = workspace.store, project.within(request.scope)
    wanted = request.model_dump(by_alias=False, include={"role", "root_cause", "state"})
    is_filtered = any(wanted.values())
    is_unheeded = (request.pending or request.fixes) and is_filtered
    notes = ["Role, root cause and state filter only reflections, so none was used."] * is_unheeded
    if request.pending:
        figures = store.figures(scope)
        failures = store.failures.among(figures.pending_ids(request.limit, request.offset))
        return Listed(total=figures.pending_failures(), failures=failures[::-1], notes=notes)
    page: dict[str, Any] = {"limit": request.limit, "offset": request.offset, "project": scope}
    has_fixes = request.fixes or not is_filtered
    fixes = judged(project, store.fixes.latest(**page)) if has_fixes else []
    total_fixes = store.fixes.count(project=scope) if has_fixes else 0
    if request.fixes:
        return Listed(total=total_fixes, fixes=fixes, total_fixes=total_fixes, notes=notes)
    files = [] if is_filtered else files_of(project).lessons()
    lessons = [] if is_filtered else [e.record for e in every_accepted(store, project)][::-1]
    lessons = [each for each in lessons if each.is_global or scope in (None, each.project)]
    lessons.sort(key=lambda each: not each.pinned)
    return Listed(
        reflections=store.reflections.latest(**page, **wanted),
        total=store.reflections.count(project=scope, **wanted),
        fixes=fixes,
        total_fixes=total_fixes,
        lessons=[project.view_of(each) for each in lessons[request.offset :][: request.limit]],
        total_lessons=len(lessons),
        files=files[request.offset :][: request.limit],
        total_files=len(files),
    )


def show(workspace: Workspace, request: ShowRequest) -> Story:
    store, project = workspace.store, asked_about(workspace, request.project)
    found = find_record(workspace, request.id, request.project)
    if isinstance(found, Lesson):
        return _story(store, project, found)
    if reflections := store.reflections.of_failure(found.id):
        return _story(store, project, ReflectionLesson.of(reflections[0]), failures=[found])
    fixes = judged(project, store.fixes.of_failures([found]))
    return Story(failures=[found], episodes=_episodes(store, [found]), fixes=fixes)


def readable_story(workspace: Workspace, request: ShowRequest) -> Story:
    """For an agent. A global lesson is any project's to read, though its members are not."""
    story, project = show(workspace, request), workspace.project()
    if not (lesson := story.lesson):
        return story
    members = readable_members(workspace.store, project, lesson)
    return Story(lesson=project.view_of(lesson), members=members)


def judged(project: Project, fixes: list[Fix]) -> list[JudgedFix]:
    return [JudgedFix.of(fix, project.root_for(fix.project)) for fix in fixes]


def _episodes(store: Store, failures: list[Failure]) -> list[Episode]:
    """Those of the failures' own causes, and not those that they only interrupted."""
    ids = [each.id for each in failures]
    causes = store.struggles.pluck("cause", ids, by="failure_id")
    around = store.episodes.around(ids)[::-1]
    return [each for each in around if each.cause in causes or each.failure_id in ids]


def _story(store: Store, project: Project, lesson: Lesson, **records: object) -> Story:
    """A pin's record includes that of the lesson which it follows."""
    story = Story.model_validate(lesson.records(store) | records)
    ids = {lesson.id, lesson.original.id}
    events = store.events.among(ids, by="reflection_id")[::-1]
    pins = store.lessons.pluck("id", ids, by="source_id")
    showings = store.showings.among({*ids, *pins}, by="lesson_id")[::-1]
    showings = list({(e.created_at, e.lesson_id): e for e in showings}.values())
    helped = [each for each in events if each.kind is EventKind.HELPED]
    others = store.failures.among(each.failure_id for each in helped if each.failure_id)
    own = [] if story.fix else store.fixes.of_failures(story.failures)[::-1]
    later = [each for each in store.fixes.of_failures(others)[::-1] if each not in own]
    at_failures = [each for each in showings if each.moment is Moment.FAILURE]
    worked = {e.failure_id for e in at_failures if e.passed and e.applied is Applied.YES}
    record = {
        "fixes": judged(project, [*own, *later[:STORY_LENGTH]]),
        "episodes": _episodes(store, story.failures),
        "events": events[: 5 * STORY_LENGTH],
        "showings": showings[: 5 * STORY_LENGTH],
        "times_shown": len({(each.occasion, each.failure_id) for each in at_failures}),
        "times_helped": len(worked | {each.failure_id or each.id for each in helped}),
    }
    return story.model_copy(update=record)
