"""A person's decision on a pattern: accepting one makes a lesson, and rejecting one undoes that."""

from collections.abc import Iterator

from reflexion.service.base.arguments import FilledText, Intake, Label, Request, Result
from reflexion.service.base.workspace import EVERY_PROJECT, Workspace
from reflexion.service.memory import index
from reflexion.service.memory.patterns import Pattern, mine_store, survey
from reflexion_store import NotFound, Store
from reflexion_store.records import Decision, Lesson, LinkType, PatternStatus


class DecisionRequest(Request):
    id: Label


class AcceptRequest(DecisionRequest):
    text: FilledText | None = None
    is_global: bool = False


class Decided(Result):
    id: str
    status: PatternStatus
    lesson: Lesson | None = None


def find_pattern(workspace: Workspace, request: DecisionRequest) -> Pattern:
    """The pattern as it is now, whichever method or cluster size it was found with."""
    project = workspace.project(request.project)
    store = workspace.store
    decision = _decision(workspace, request)
    scope = None if decision.project == EVERY_PROJECT else decision.project
    for pattern in _every_pattern(store, scope, project.settings.min_confidence):
        if pattern.id == decision.id:
            return pattern
    raise NotFound(f"Pattern {decision.id} has dissolved. `reflexion patterns` lists today's.")


def accept(workspace: Workspace, request: AcceptRequest) -> Decided:
    """Accepting a pattern again rewrites its lesson, under the same id."""
    store, pattern = workspace.store, find_pattern(workspace, request)
    intake = Intake()
    with store.transaction():
        decision = store.decisions.resolve(pattern.id)
        earlier = store.lessons.get(decision.lesson_id) if decision.lesson_id else None
        spans_projects = decision.project == EVERY_PROJECT
        members = store.reflections.among(pattern.reflection_ids)
        projects = {member.project for member in members}
        lesson = Lesson(
            id=decision.lesson_id or next_lesson_id(store),
            project=min(projects) if spans_projects else decision.project,
            text=intake.keep("text", request.text)
            or (earlier.text if earlier else pattern.suggested_lesson),
            theme=pattern.theme,
            keywords=pattern.keywords,
            roles=pattern.roles,
            pinned=bool(earlier and earlier.pinned),
            is_global=request.is_global or len(projects) > 1,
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
    store = workspace.store
    with store.transaction():
        decision = _decision(workspace, request)
        was_accepted = decision.lesson_id and withdraw_lesson(store, decision.lesson_id)
        # The lesson's id stays with the pattern, so that no other lesson is ever given it.
        store.decisions.update(decision, status=PatternStatus.REJECTED)
        index.changed(store, decision.project)
    notes = [f"Its lesson {decision.lesson_id} is withdrawn."] if was_accepted else []
    return Decided(id=decision.id, status=PatternStatus.REJECTED, notes=notes)


def withdraw_lesson(store: Store, lesson_id: str) -> bool:
    """Delete a lesson, its links and its reach into other projects. False if there was none."""
    lesson = store.lessons.get(lesson_id)
    if lesson is None:
        return False
    narrowed = [each.id for each in store.members_of(lesson)] if lesson.is_global else []
    store.lessons.delete([lesson_id])
    store.links.delete([lesson_id], by="to_id")
    index.changed(store, lesson.project, reflections=narrowed, lessons=[lesson_id])
    return True


def _every_pattern(store: Store, scope: str | None, floor: float) -> Iterator[Pattern]:
    """The cheapest first: most are in the last survey, and need no mining."""
    yield from survey(store, scope, min_confidence=floor)
    for method in ("keyword", "jaccard", "hybrid"):
        mined = mine_store(store, scope, min_confidence=floor, method=method, min_cluster_size=2)
        yield from mined.patterns


def _decision(workspace: Workspace, request: DecisionRequest) -> Decision:
    try:
        return workspace.resolve(workspace.store.decisions, request.id, request.project)
    except NotFound:
        message = f"No pattern has the id {request.id!r}. `reflexion patterns` lists them."
        raise NotFound(message) from None


def next_lesson_id(store: Store) -> str:
    used = [each.id for each in store.lessons.all()]
    used += [each.lesson_id for each in store.decisions.all() if each.lesson_id]
    return f"L{max((int(each[1:]) for each in used), default=0) + 1:03d}"
