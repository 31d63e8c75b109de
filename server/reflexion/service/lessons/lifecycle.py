"""Moves reflections between their four states, and keeps the cause of every move."""

from collections.abc import Iterable
from typing import Literal

from reflexion.service.base.arguments import Intake, Label, Request, Result, Text, WritingRequest
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons import index
from reflexion.service.lessons.files import asked_about, refuse_file, still_said
from reflexion.text.causes import causes_of
from reflexion.text.signature import is_generic
from reflexion_store import InvalidInput, Store
from reflexion_store.records import (
    AcceptedLesson,
    Event,
    EventKind,
    Failure,
    LinkType,
    Reflection,
    State,
)

DISPUTED_AFTER = 3


class FeedbackRequest(WritingRequest):
    id: Label
    verdict: Literal["helpful", "wrong"]
    note: Text | None = None


class StateRequest(Request):
    id: Label
    note: Text | None = None


class Moved(Result):
    id: str
    state: State


def feedback(workspace: Workspace, request: FeedbackRequest) -> Moved:
    """`wrong` retires. `helpful` is counted and ends a dispute, but only a real fix verifies."""
    store = workspace.store
    if request.id.startswith("i_"):
        return _judge_fix(workspace, request, retired=request.verdict == "wrong" or None)
    cause = _with_note(f"{workspace.role(request.role)} called it {request.verdict}", request.note)
    with store.transaction():
        reflection = _reflection(workspace, request)
        if request.verdict == "wrong":
            reflection = move(store, reflection, State.RETIRED, cause)
        else:
            _tell(store, reflection, EventKind.HELPED, cause=cause)
            if reflection.state is State.DISPUTED:
                reflection = move(store, reflection, State.UNVERIFIED, cause)
    return Moved(id=reflection.id, state=reflection.state)


def retire(workspace: Workspace, request: StateRequest) -> Moved:
    if request.id.startswith("i_"):
        moved = _judge_fix(workspace, request, retired=True)
    elif _is_lesson(workspace, request):
        moved = _judge_lesson(workspace, request, retired=True)
    else:
        with workspace.store.transaction():
            reflection = _reflection(workspace, request)
            cause = _with_note("retired by hand", request.note)
            move(workspace.store, reflection, State.RETIRED, cause)
        moved = Moved(id=reflection.id, state=State.RETIRED)
    shared = still_said(asked_about(workspace, request.project), moved.id)
    return moved.model_copy(update={"notes": [*moved.notes, *shared]})


def restore(workspace: Workspace, request: StateRequest) -> Moved:
    """A restored reflection keeps the evidence that it had. A fix is forgiven its failures."""
    if request.id.startswith("i_"):
        return _judge_fix(workspace, request, retired=False)
    if _is_lesson(workspace, request):
        return _judge_lesson(workspace, request, retired=False)
    store = workspace.store
    with store.transaction():
        reflection = _reflection(workspace, request)
        if reflection.state is not State.RETIRED:
            return Moved(id=reflection.id, state=reflection.state, notes=["It was not retired."])
        was_verified = store.events.count(reflection_id=reflection.id, state=State.VERIFIED)
        state = State.VERIFIED if was_verified else State.UNVERIFIED
        move(store, reflection, state, _with_note("restored by hand", request.note))
    return Moved(id=reflection.id, state=state)


def move(store: Store, reflection: Reflection, state: State, cause: str) -> Reflection:
    if reflection.state is state:
        return reflection
    with store.transaction():
        moved = store.reflections.update(reflection, state=state)
        index.reweighed(store, moved)
        _tell(store, moved, EventKind.MOVED, state=state, cause=cause)
        if State.RETIRED in (reflection.state, state):
            lessons = [lesson.id for lesson in store.lessons_of([reflection.id])]
            index.changed(store, reflection.project, lessons=lessons)
    return moved


def set_retired(store: Store, lesson: AcceptedLesson, *, retired: bool) -> AcceptedLesson:
    """A lesson that `pin` made is pinned again when it is restored."""
    pinned = lesson.pinned or (lesson.source_id is not None and not retired)
    with store.transaction():
        lesson = store.lessons.update(lesson, retired=retired, pinned=pinned)
        members = [each.id for each in store.members_of(lesson)] if lesson.is_global else []
        index.changed(store, lesson.project, reflections=members, lessons=[lesson.id])
    return lesson


def note_shown(store: Store, ids: Iterable[str], failure: Failure, *, occasion: str) -> None:
    """Record that an agent was handed these reflections for a failure whose fix we would see.

    Only one written for the same cause is on trial. A merely similar failure proves nothing.
    """
    shown = store.reflections.among(() if is_generic(failure.signature) else ids)
    if not (shown := [each for each in shown if each.project == failure.project]):
        return
    equal = {
        each.id for each in store.reflections.of_signature(failure.project, failure.signature, 50)
    }
    on_trial = [each for each in shown if each.id in equal or _shares_a_cause(store, each, failure)]
    with store.transaction():
        for reflection in on_trial:
            showing = {"failure_id": failure.id, "occasion": occasion}
            if store.events.newest(reflection_id=reflection.id, **showing):
                continue
            _tell(store, reflection, EventKind.SHOWN, **showing)
            if store.events.fruitless_occasions(reflection.id) >= DISPUTED_AFTER:
                cause = f"shown in {DISPUTED_AFTER} tasks or conversations in a row with no fix"
                move(store, reflection, State.DISPUTED, cause)


def credit(store: Store, failure: Failure, *, cause: str, run_id: str | None) -> list[str]:
    """A fix followed this failure: verify the reflections that were in hand. Returns their ids."""
    shown = store.events.all(failure_id=failure.id, kind=EventKind.SHOWN)
    in_hand = store.reflections.of_failure(failure.id)
    in_hand += store.reflections.among(event.reflection_id for event in shown)
    credited = {each.id: each for each in in_hand if each.state is not State.RETIRED}
    for reflection in credited.values():
        _tell(store, reflection, EventKind.HELPED, failure_id=failure.id, cause=cause)
        move(store, reflection, State.VERIFIED, cause)
        if run_id:
            store.links.connect(run_id, LinkType.VERIFIES, reflection.id, project=failure.project)
    return list(credited)


def _judge_fix(
    workspace: Workspace, request: FeedbackRequest | StateRequest, *, retired: bool | None
) -> Moved:
    """A fix was seen to work, so it counts as verified. Praise changes nothing."""
    fixes = workspace.store.fixes
    fix = workspace.resolve(fixes, request.id, request.project)
    if retired is not None:
        fix = fixes.update(fix, retired=retired, **({} if retired else {"failed": 0, "misses": 0}))
    return Moved(id=fix.id, state=State.RETIRED if fix.retired else State.VERIFIED)


def _judge_lesson(workspace: Workspace, request: StateRequest, *, retired: bool) -> Moved:
    store = workspace.store
    lesson = set_retired(store, store.lessons.resolve(request.id), retired=retired)
    is_echoed = retired and any(e.state is not State.RETIRED for e in store.members_of(lesson))
    notes = ["The reflections that it was drawn from are still recalled."] * is_echoed
    return Moved(id=lesson.id, state=State.RETIRED if retired else State.VERIFIED, notes=notes)


def _is_lesson(workspace: Workspace, request: FeedbackRequest | StateRequest) -> bool:
    lesson = workspace.store.lessons.get(request.id)
    return lesson is not None and workspace.project(request.project).can_read(lesson, "all")


def _shares_a_cause(store: Store, reflection: Reflection, failure: Failure) -> bool:
    causes = {cause for cause in causes_of(failure.error) if not cause.is_vague}
    drawn = store.occurrences.latest(5, reflection_id=reflection.id)
    theirs = store.failures.among(each.failure_id for each in drawn if each.failure_id)
    return any(causes & {*causes_of(each.error)} for each in theirs)


def _reflection(workspace: Workspace, request: FeedbackRequest | StateRequest) -> Reflection:
    refuse_file(workspace, request.id)
    if _is_lesson(workspace, request):
        raise InvalidInput(
            f"{request.id} is a lesson that a person accepted, not a reflection. "
            f"`reflexion edit {request.id}` changes it; `reflexion forget {request.id}` removes it."
        )
    return workspace.resolve(workspace.store.reflections, request.id, request.project)


def _tell(store: Store, reflection: Reflection, kind: EventKind, **details: object) -> None:
    about = {"project": reflection.project, "reflection_id": reflection.id, "kind": kind}
    store.events.add(Event.model_validate(about | details))


def _with_note(cause: str, note: str | None) -> str:
    return f"{cause}: {Intake().keep('note', note)}" if note else cause
