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
        members = store.reflections.among(pattern.reflection_ids)
        projects = {member.project for member in members}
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
            reflection_ids=pattern.reflection_ids,
        )
        widened = pattern.reflection_ids if lesson.is_global else []
        index.changed(store, decision.project, reflections=widened, lessons=[lesson.id])
    return Decided(id=pattern.id, status=PatternStatus.ACCEPTED, lesson=lesson, notes=intake.notes)


def reject(workspace: Workspace, request: DecisionRequest) -> Decided:
    return _set_aside(workspace, request, PatternStatus.REJECTED)


def reopen(workspace: Workspace, request: DecisionRequest) -> Decided:
    """Make it a candidate again."""
    return _set_aside(workspace, request, PatternStatus.CANDIDATE)


def _set_aside(workspace: Workspace, request: DecisionRequest, status: PatternStatus) -> Decided:
    store = workspace.store
    with store.transaction():
        decision = _decision(workspace, request)
        withdrawn = store.lessons.get(decision.lesson_id) if decision.lesson_id else None
        if withdrawn:  # A person may have worded it, so it is kept.
            Accepted.of(withdrawn, store, workspace.project()).save_state(store, State.RETIRED)
        store.decisions.update(decision, status=status)
        index.changed(store, decision.project)
    notes = [f"Its lesson {withdrawn.id} is withdrawn, and kept as retired."] if withdrawn else []
    return Decided(id=decision.id, status=status, withdrawn=withdrawn, notes=notes)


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
        decision = workspace.resolve(workspace.store.decisions, request.id, request.project)
    except NotFound:
        message = f"No pattern has the id {request.id!r}. `reflexion patterns` lists them."
        raise NotFound(message) from None
    if request.was not in (None, decision.status):
        since = "reopened" if decision.status is PatternStatus.CANDIDATE else decision.status
        raise Conflict(f"This pattern has been {since} meanwhile, so nothing was changed.")
    return decision
