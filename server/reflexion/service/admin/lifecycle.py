"""`feedback`, `retire`, `restore`, `pin` and `unpin`. Each takes any stored lesson's id."""

from typing import Literal

from pydantic import Field

from reflexion.service.advice.outlook import outlook
from reflexion.service.base.arguments import (
    FilledText,
    Intake,
    Label,
    Request,
    Result,
    Text,
    WritingRequest,
)
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons import accepted
from reflexion.service.lessons.accepted import Accepted
from reflexion.service.lessons.files import asked_about, files_of
from reflexion.service.lessons.find import among, find, is_an_id
from reflexion.service.lessons.lesson import Lesson
from reflexion.service.lessons.lifecycle import add_event, move, reinstate
from reflexion.service.lessons.rules import add_triggers
from reflexion.service.lessons.triggers import Triggers
from reflexion_store import InvalidInput, NotFound
from reflexion_store.records import AcceptedLesson, EventKind, State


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


class PinRequest(Request):
    text: FilledText = Field(description="The lesson, or the id of a reflection, fix or lesson.")
    before: Triggers = []
    is_global: bool = False


class UnpinRequest(Request):
    id: Label = Field(description="The pinned lesson's, or that of what it was made from.")


class Pinned(Result):
    lesson: AcceptedLesson


def feedback(workspace: Workspace, request: FeedbackRequest) -> Moved:
    """`wrong` retires, or disputes a person's words. `helpful` only ends a dispute."""
    store, notes = workspace.store, []
    cause = _with_note(f"{workspace.role(request.role)} called it {request.verdict}", request.note)
    with store.transaction():
        rated = find(workspace, request.id, request.project)
        if workspace.project(request.project).within("all") not in (None, rated.project):
            raise InvalidInput(f"{rated.id} is every project's, so this token cannot rate it.")
        lesson = rated.original
        if request.verdict == "helpful":
            lesson.require_stored()
            add_event(store, lesson, EventKind.HELPED, cause)
            if lesson.state is State.DISPUTED:
                reinstate(store, lesson, cause)
        elif lesson.is_by_a_person and lesson.state is not State.RETIRED:
            move(store, lesson, State.DISPUTED, cause)
            notes.append(f"A person wrote it, so only `reflexion retire {lesson.id}` retires it.")
        else:
            move(store, lesson, State.RETIRED, cause)
    return _moved(workspace, request, rated, *notes)


def retire(workspace: Workspace, request: StateRequest) -> Moved:
    """Retiring a pin leaves the lesson that it was made from as it is."""
    with workspace.store.transaction():
        lesson = find(workspace, request.id, request.project)
        move(workspace.store, lesson, State.RETIRED, _with_note("retired by hand", request.note))
    return _moved(workspace, request, lesson)


def restore(workspace: Workspace, request: StateRequest) -> Moved:
    """A fix is also forgiven its failures."""
    with workspace.store.transaction():
        lesson = find(workspace, request.id, request.project)
        lesson.require_stored()
        _bring_back(workspace, lesson, _with_note("restored by hand", request.note))
    was_out = lesson.state in (State.RETIRED, State.DISPUTED)
    return _moved(workspace, request, lesson, *([] if was_out else ["It was not retired."]))


def pin(workspace: Workspace, request: PinRequest) -> Pinned:
    """Pinning what is pinned already changes nothing."""
    store, given = workspace.store, request.text.strip()
    project = asked_about(workspace, request.project)
    project.require_enabled()
    # A sentence may end in a file's path.
    is_named = is_an_id(given) or (len(given.split()) == 1 and files_of(project).named(given))
    with store.transaction():
        source = find(workspace, given, request.project) if is_named else None
        text = source.rule if source else Intake().clean(given)
        accepted.require_brief(text)
        notes = workspace.notes_if_new(request.project)
        if source:
            source.require_stored()
        lesson = accepted.pin(store, project, text, source)
        if lesson.state is State.RETIRED:
            _bring_back(workspace, lesson, "pinned by hand")
        add_triggers(store, lesson.record, request.before)
        if request.is_global:
            lesson.save_edit(store, {"is_global": True}, None)
    return _pinned(workspace, request, lesson.id, *notes)


def unpin(workspace: Workspace, request: UnpinRequest) -> Pinned:
    """A lesson that `pin` made is retired, and so kept. An accepted one stays, unpinned."""
    store = workspace.store
    with store.transaction():
        named = find(workspace, request.id, request.project)
        named.require_stored()
        pins = store.lessons.all(project=named.project, pinned=True)
        if not (record := next((e for e in pins if named.id in (e.id, e.source_id)), None)):
            raise NotFound(f"{named.id} is not pinned. `reflexion briefing` lists what is.")
        record = store.lessons.update(record, pinned=False)
        if is_only_a_pin := record.source_id is not None:
            lesson = Accepted.of(record, store, workspace.project(request.project))
            lesson.save_state(store, State.RETIRED)
    notes = [f"It is retired. `reflexion restore {record.id}` brings it back."] * is_only_a_pin
    return _pinned(workspace, request, record.id, *notes)


def _bring_back(workspace: Workspace, lesson: Lesson, cause: str) -> None:
    """A pin comes back with the lesson that it follows."""
    for each in {lesson.id: lesson, lesson.original.id: lesson.original}.values():
        reinstate(workspace.store, each, cause)


def _moved(workspace: Workspace, request: Request, was: Lesson, *notes: str) -> Moved:
    store, project = workspace.store, asked_about(workspace, request.project)
    [lesson] = among(store, project, [was.id])
    told = outlook(store, project, lesson)
    return Moved(id=lesson.id, state=lesson.state, notes=[*notes, *told])


def _pinned(workspace: Workspace, request: Request, lesson_id: str, *notes: str) -> Pinned:
    store, project = workspace.store, asked_about(workspace, request.project)
    lesson = Accepted.of(store.lessons.resolve(lesson_id), store, project)
    return Pinned(lesson=lesson.record, notes=[*notes, *outlook(store, project, lesson)])


def _with_note(cause: str, note: str | None) -> str:
    return f"{cause}: {Intake().keep('note', note)}" if note else cause
