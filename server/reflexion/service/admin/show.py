"""`list` and `show`: the store's records as a person reads them."""

from pydantic import Field

from reflexion.service.base.arguments import Label, Request, Result, ScopedRequest
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.lessons.files import (
    LessonFile,
    asked_about,
    file_named,
    files_of,
    refuse_file,
)
from reflexion.service.lessons.fixes import JudgedFix
from reflexion.service.lessons.ranked import readable_members
from reflexion.service.lessons.reflections import LinkView, ReflectionView
from reflexion_store import InvalidInput, NotFound, Store
from reflexion_store.records import (
    AcceptedLesson,
    Event,
    EventKind,
    Failure,
    Fix,
    Occurrence,
    Reflection,
    RootCause,
    State,
)

STORY_LENGTH = 10

Subject = Reflection | Failure | Fix | AcceptedLesson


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
    other_sources: list[Occurrence] = Field([], description="Where it was drawn with no failure.")
    fixes: list[JudgedFix] = Field(
        [], description="Those of `failures`, then others that it led to."
    )
    events: list[Event] = []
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
    listed = Listed(total=0)
    if request.fixes or not is_filtered:
        fixes = store.fixes.latest(request.limit, offset=request.offset, project=scope)
        total = store.fixes.count(project=scope)
        listed = Listed(total=total, fixes=judged(project, fixes), total_fixes=total, notes=notes)
    if request.fixes:
        return listed
    files = [] if is_filtered else files_of(project).lessons()
    lessons = [] if is_filtered else store.lessons.all()[::-1]
    lessons = [each for each in lessons if each.is_global or scope in (None, each.project)]
    lessons.sort(key=lambda each: not each.pinned)
    return Listed(
        lessons=[project.view_of(each) for each in lessons[request.offset :][: request.limit]],
        total_lessons=len(lessons),
        files=files[request.offset :][: request.limit],
        total_files=len(files),
        fixes=listed.fixes,
        total_fixes=listed.total_fixes,
        total=store.reflections.count(project=scope, **wanted),
        reflections=store.reflections.latest(
            request.limit, offset=request.offset, project=scope, **wanted
        ),
    )


def show(workspace: Workspace, request: ShowRequest) -> Story:
    project = asked_about(workspace, request.project)
    if file := file_named(project, request.id):
        return Story(file=file)
    store, subject = workspace.store, find_subject(workspace, request.id, request.project)
    if isinstance(subject, AcceptedLesson):
        return Story(lesson=subject, members=store.members_of(subject))
    if isinstance(subject, Fix):
        [fix] = judged(project, [subject])
        return Story(fix=fix, failures=store.failures.among([subject.failure_id]))
    if isinstance(subject, Failure):
        if reflections := store.reflections.of_failure(subject.id):
            return _story(store, project, reflections[0], [subject])
        return Story(failures=[subject], fixes=judged(project, store.fixes.of_failures([subject])))
    occurrences = store.occurrences.latest(STORY_LENGTH, reflection_id=subject.id)
    failures = store.failures.among(each.failure_id for each in occurrences if each.failure_id)
    others = [each for each in occurrences if not each.failure_id]
    return _story(store, project, subject, failures[::-1]).model_copy(
        update={"other_sources": others}
    )


def readable_story(workspace: Workspace, request: ShowRequest) -> Story:
    """For an agent. A global lesson is any project's to read, though its members are not."""
    store, project = workspace.store, workspace.project()
    lesson = store.lessons.get(request.id)
    if not (lesson and lesson.is_global):
        story = show(workspace, request)
        if not (lesson := story.lesson):
            return story
    return Story(lesson=project.view_of(lesson), members=readable_members(store, project, lesson))


def _story(
    store: Store, project: Project, reflection: Reflection, failures: list[Failure]
) -> Story:
    events = store.events.latest(5 * STORY_LENGTH, reflection_id=reflection.id)
    helped_with = [e.failure_id for e in events if e.failure_id and e.kind is EventKind.HELPED]
    own = store.fixes.of_failures(failures)[::-1]
    others = store.fixes.of_failures(store.failures.among(helped_with))[::-1]
    return Story(
        reflection=reflection,
        failures=failures,
        fixes=judged(project, [*own, *[e for e in others if e not in own][:STORY_LENGTH]]),
        events=events,
        links=ReflectionView.of(store, reflection).links,
        times_shown=store.events.count(reflection_id=reflection.id, kind=EventKind.SHOWN),
        times_helped=store.events.count(reflection_id=reflection.id, kind=EventKind.HELPED),
    )


def judged(project: Project, fixes: list[Fix]) -> list[JudgedFix]:
    return [JudgedFix.of(fix, project.root_for(fix.project)) for fix in fixes]


def find_subject(workspace: Workspace, prefix: str, project: str | None) -> Subject:
    store = workspace.store
    refuse_file(workspace, prefix)
    if prefix.startswith("p_"):
        raise InvalidInput(
            f"{prefix} is a pattern. `reflexion suggest {prefix}` shows it, "
            f"and `reflexion reject {prefix}` drops it."
        )
    if prefix.startswith("L"):
        # A lesson's id must be whole: `L00` would mean whichever is left.
        lesson = workspace.resolve(store.lessons, prefix, project)
        if lesson.id != prefix:
            raise NotFound(f"No lesson has the id {prefix!r}. Did you mean {lesson.id}?")
        return lesson
    if prefix.startswith("i_"):
        return workspace.resolve(store.fixes, prefix, project)
    if prefix.startswith("f_"):
        return workspace.resolve(store.failures, prefix, project)
    try:
        return workspace.resolve(store.reflections, prefix, project)
    except NotFound as error:
        raise NotFound(f"{error} `reflexion list` shows the ids.") from None
