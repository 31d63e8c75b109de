"""`edit`: a person's correction of any stored lesson."""

from collections.abc import Mapping

from pydantic import JsonValue, model_validator
from pydantic.alias_generators import to_camel

from reflexion.service.advice.outlook import echoes, outlook
from reflexion.service.base.arguments import (
    Conflict,
    FilledText,
    Intake,
    Label,
    Request,
    Result,
    Share,
    Text,
)
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons.accepted import refresh_pins
from reflexion.service.lessons.files import asked_about
from reflexion.service.lessons.find import among, find
from reflexion.service.lessons.lesson import Lesson
from reflexion.service.lessons.lifecycle import add_event
from reflexion.service.lessons.triggers import Triggers
from reflexion_store import InvalidInput
from reflexion_store.records import AcceptedLesson, EventKind, Reflection, RootCause

_NO_FIELDS = {"id", "project", "was", "may_merge_into"}


class EditRequest(Request):
    id: Label
    lesson: FilledText | None = None
    why_it_failed: Text | None = None
    next_time_approach: Text | None = None
    what_worked: Text | None = None
    root_cause: RootCause | None = None
    confidence: Share | None = None
    before: Triggers | None = None
    theme: Label | None = None
    is_global: bool | None = None
    was: dict[str, JsonValue] | None = None
    """What the caller last saw of these fields. One that has changed since is not overwritten."""
    may_merge_into: list[Label] | None = None
    """The reflections that it may become one with, if it is made to say the same. Default: any."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, arguments: object) -> object:
        """Here an empty text is no argument left out: it clears its field."""
        return arguments


class Edited(Result):
    id: str
    changed: list[str]
    reflection: Reflection | None = None
    lesson: AcceptedLesson | None = None


def editable(workspace: Workspace, request: EditRequest) -> dict[str, object]:
    """The arguments that apply to this lesson, with the values that it has now."""
    return find(workspace, request.id, request.project).editable()


def edit(workspace: Workspace, request: EditRequest) -> Edited:
    store, project = workspace.store, asked_about(workspace, request.project)
    given = request.model_dump(by_alias=False, exclude=_NO_FIELDS, exclude_none=True)
    intake = Intake(*map(str, given.values()))
    with store.transaction():
        was = find(workspace, request.id, request.project)
        if not (changes := _changes(was, given, intake)):
            return Edited(id=was.id, changed=[])
        _refuse_stale(was, changes, request.was or {})
        id_now, notes = was.save_edit(store, changes, request.may_merge_into)
        [lesson], changed = among(store, project, [id_now]), list(map(to_camel, changes))
        cause = f"edited by hand ({', '.join(changed)})"
        cause = cause if id_now == was.id else f"{was.id} was {cause}, and merged into this"
        add_event(store, lesson, EventKind.MOVED, cause, state=lesson.state)
        refresh_pins(store, lesson)
    notes += [*intake.notes, *outlook(store, project, lesson)]
    if "lesson" in changes:
        notes += echoes(store, project, was)
    about = {"id": id_now, "changed": changed, "notes": notes}
    return Edited.model_validate(lesson.records(store) | about)


def _changes(lesson: Lesson, given: Mapping[str, object], intake: Intake) -> dict[str, object]:
    values = lesson.editable()
    if foreign := [name for name in given if name not in values]:
        known = ", ".join(map(to_camel, values))
        raise InvalidInput(f"{lesson.id} has no `{to_camel(foreign[0])}`. It has {known}.")
    kept = {
        name: intake.keep(to_camel(name), value) if type(value) is str else value
        for name, value in given.items()
        if value != values[name]
    }
    return {name: value for name, value in kept.items() if value != values[name]}


def _refuse_stale(lesson: Lesson, changes: Mapping[str, object], was: Mapping[str, object]) -> None:
    current = {to_camel(name): now for name, now in lesson.editable().items() if name in changes}
    if newer := [f'"{value}"' for name, value in current.items() if was.get(name, value) != value]:
        message = f"This was changed while you edited it, and now says {' and '.join(newer)}."
        raise Conflict(f"{message} Nothing was saved.", consent={"was": current})
