"""A person's decision on a pattern: accepting one makes a lesson, and rejecting one undoes that."""

from collections.abc import Iterator

from pydantic import Field

from reflexion.service.base.arguments import Conflict, FilledText, Intake, Label, Request, Result
from reflexion.service.base.workspace import EVERY_PROJECT, Workspace
from reflexion.service.lessons import index
from reflexion.service.lessons.accepted import Accepted, withdraw_lesson
from reflexion.service.lessons.patterns import Pattern, mine_store, survey
from reflexion_store import NotFound
from reflexion_store.records import AcceptedLesson, Decision, LinkType, PatternStatus, State


class DecisionRequest(Request):
    id: Label
    was: PatternStatus | None = None
    """The status that the caller last saw. A decision that was made since is not overturned."""


class AcceptRequest(DecisionRequest):
    text: FilledText | None = None
    is_global: bool = False
    """Unless it is given, a lesson from several projects' reflections is global too."""


class Decided(Result):
    id: str
    status: PatternStatus
    lesson: AcceptedLesson | None = None
    withdrawn: AcceptedLesson | None = Field(None, exclude_if=lambda lesson: not lesson)


def find_pattern(workspace: Workspace, request: DecisionRequest) -> Pattern:
    """The pattern as it is now, whichever method or cluster size it was found with."""
    project = workspace.project(request.project)
    decision = _decision(workspace, request)
    scope = None if decision.project == EVERY_PROJECT else decision.project
    for pattern in _every_pattern(workspace, scope, project.settings.min_confidence):
        if pattern.id == decision.id:
            return pattern
    raise NotFound(f"Pattern {decision.id} has dissolved. `reflexion patterns` lists today's.")


def accept(workspace: Workspace, request: AcceptRequest) -> Decided:
    """Accepting a pattern again rewrites its lesson, under the same id."""
    store, pattern = workspace.store, find_pattern(workspace, request)
    intake = Intake()
    with store.transaction():
        decision = _decision(workspace, request)
        earlier = store.lessons.get(decision.lesson_id) if decision.lesson_id else None
        spans_projects = decision.project == EVERY_PROJECT
        member_ids = pattern.reflection_ids or decision.reflection_ids
        members = store.reflections.among(member_ids)
        projects = {each.project for each in members or filter(None, [earlier])}
        is_stated = "is_global" in request.model_fields_set
        lesson = AcceptedLesson(
            id=decision.lesson_id or store.lessons.next_id(),
            project=min(projects) if spans_projects else decision.project,
            text=intake.keep("text", request.text)
            or (earlier.text if earlier else pattern.suggested_lesson),
            theme=pattern.theme,
            keywords=pattern.keywords,
            roles=pattern.roles,
            pinned=bool(earlier and earlier.pinned),
            before=earlier.before if earlier else [],
            is_global=request.is_global if is_stated else len(projects) > 1,
        )
        withdraw_lesson(store, lesson.id)
        store.lessons.add(lesson)
        for member in members:
            store.links.connect(member.id, LinkType.SUPPORTS, lesson.id, project=lesson.project)
        store.decisions.update(
            decision,
            status=PatternStatus.ACCEPTED,
            lesson_id=lesson.id,
            reflection_ids=member_ids,
        )
        widened = member_ids if lesson.is_global else []
        index.changed(store, decision.project, reflections=widened, lessons=[lesson.id])
    return Decided(id=pattern.id, status=PatternStatus.ACCEPTED, lesson=lesson, notes=intake.notes)


def reject(workspace: Workspace, request: DecisionRequest) -> Decided:
    """A person may have worded its lesson, so that is retired and not deleted."""
    decision, lesson = _decide(workspace, request, is_rejected=True)
    notes = [f"Its lesson {lesson.id} is withdrawn, and kept as retired."] if lesson else []
    return Decided(id=decision.id, status=decision.status, withdrawn=lesson, notes=notes)


def reopen(workspace: Workspace, request: DecisionRequest) -> Decided:
    """Undo a rejection. A pattern that had been accepted gets its lesson back as it was."""
    decision, lesson = _decide(workspace, request, is_rejected=False)
    return Decided(id=decision.id, status=decision.status, lesson=lesson)


def _decide(
    workspace: Workspace, request: DecisionRequest, *, is_rejected: bool
) -> tuple[Decision, AcceptedLesson | None]:
    store = workspace.store
    with store.transaction():
        decision = _decision(workspace, request)
        if lesson := store.lessons.get(decision.lesson_id or ""):
            state = State.RETIRED if is_rejected else State.VERIFIED
            Accepted.of(lesson, store, workspace.project()).save_state(store, state)
        undone = PatternStatus.ACCEPTED if lesson else PatternStatus.CANDIDATE
        status = PatternStatus.REJECTED if is_rejected else undone
        index.changed(store, decision.project)
        return store.decisions.update(decision, status=status), lesson


def _every_pattern(workspace: Workspace, scope: str | None, floor: float) -> Iterator[Pattern]:
    """The cheapest first: most are in the last survey, and need no mining."""
    store, embed = workspace.store, workspace.search.embed
    yield from survey(store, scope, min_confidence=floor)
    for method in ("keyword", "jaccard", "hybrid"):
        mined = mine_store(
            store, scope, min_confidence=floor, method=method, embed=embed, min_cluster_size=2
        )
        yield from mined.patterns


def _decision(workspace: Workspace, request: DecisionRequest) -> Decision:
    try:
        decision = workspace.store.decisions.resolve(request.id)
        if decision.project != EVERY_PROJECT:
            workspace.resolve(workspace.store.decisions, decision.id, request.project)
    except NotFound:
        message = f"No pattern has the id {request.id!r}. `reflexion patterns` lists them."
        raise NotFound(message) from None
    if request.was not in (None, decision.status):
        since = "reopened" if decision.status is PatternStatus.CANDIDATE else decision.status
        raise Conflict(f"This pattern has been {since} meanwhile, so nothing was changed.")
    return decision
