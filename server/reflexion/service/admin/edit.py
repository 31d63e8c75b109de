"""`edit`: a person's correction of a reflection or a lesson."""

from pydantic import JsonValue, model_validator
from pydantic.alias_generators import to_camel

from reflexion.service.admin.show import find_subject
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
from reflexion.service.lessons import index
from reflexion.service.lessons.files import asked_about, still_said
from reflexion.service.lessons.reflections import absorb
from reflexion.text.signature import lesson_key
from reflexion_store import InvalidInput, Store
from reflexion_store.records import (
    AcceptedLesson,
    Event,
    EventKind,
    Failure,
    Fix,
    Reflection,
    RootCause,
    State,
)

REFLECTION_FIELDS = (
    "lesson",
    "why_it_failed",
    "next_time_approach",
    "what_worked",
    "root_cause",
    "confidence",
)
LESSON_FIELDS = {"lesson": "text", "theme": "theme", "is_global": "is_global"}
"""Each argument with the field that it sets."""


class EditRequest(Request):
    id: Label
    lesson: FilledText | None = None
    why_it_failed: Text | None = None
    next_time_approach: Text | None = None
    what_worked: Text | None = None
    root_cause: RootCause | None = None
    confidence: Share | None = None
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
    """The arguments that apply to this record, with the values that it has now."""
    return _values(_find(workspace, request))


def edit(workspace: Workspace, request: EditRequest) -> Edited:
    store = workspace.store
    given = request.model_dump(
        by_alias=False, include={*REFLECTION_FIELDS, *LESSON_FIELDS}, exclude_none=True
    )
    intake = Intake(*map(str, given.values()))
    with store.transaction():
        subject = _find(workspace, request)
        changes = _changes(subject, given, intake)
        if not changes:
            return Edited(id=subject.id, changed=[])
        _refuse_stale(subject, changes, request.was or {})
        if isinstance(subject, AcceptedLesson):
            edited = _edit_lesson(store, subject, changes)
        else:
            edited = _edit_reflection(store, subject, changes, request.may_merge_into)
    floor, notes = workspace.project(request.project).settings.min_confidence, intake.notes
    if is_unsure := edited.reflection and edited.reflection.confidence < floor:
        notes = [f"Its confidence is below {floor}, so no agent is told it.", *notes]
    if isinstance(subject, Reflection) and (is_unsure or "lesson" in changes):
        notes = [*notes, *_on_copies(store, subject, edited.id)]
    source = edited.lesson.source_id if edited.lesson else None
    shared = still_said(asked_about(workspace, request.project), subject.id, source)
    return edited.model_copy(update={"notes": [*edited.notes, *notes, *shared]})


def _on_copies(store: Store, was: Reflection, id_now: str) -> list[str]:
    """Pinning and accepting copy a reflection's words, and an edit does not reach the copy."""
    return [
        f"Lesson {each.id} is a copy, and is still told as it was. Edit or retire it too."
        for each in store.lessons.all(project=was.project)
        if not each.retired
        and (each.source_id == id_now or lesson_key(each.text) == was.lesson_key)
    ]


def _find(workspace: Workspace, request: EditRequest) -> Reflection | AcceptedLesson:
    subject = find_subject(workspace, request.id, request.project)
    if isinstance(subject, Fix):
        raise InvalidInput(
            f"{subject.id} is a fix, which is kept as it happened. `reflexion pin {subject.id}` "
            "makes a lesson of it, which you can edit."
        )
    if isinstance(subject, Failure):
        raise InvalidInput(
            f"{subject.id} is a failure, which is kept as it happened. Edit its reflection, or "
            f"remove it with `reflexion forget {subject.id}`."
        )
    return subject


def _values(subject: Reflection | AcceptedLesson) -> dict[str, object]:
    if isinstance(subject, AcceptedLesson):
        return {name: getattr(subject, field) for name, field in LESSON_FIELDS.items()}
    return {name: getattr(subject, name) for name in REFLECTION_FIELDS}


def _changes(
    subject: Reflection | AcceptedLesson, given: dict[str, object], intake: Intake
) -> dict[str, object]:
    values = _values(subject)
    if foreign := [name for name in given if name not in values]:
        known = ", ".join(map(to_camel, values))
        raise InvalidInput(f"{subject.id} has no `{to_camel(foreign[0])}`. It has {known}.")
    kept = {
        name: intake.keep(to_camel(name), value) if type(value) is str else value
        for name, value in given.items()
        if value != values[name]
    }
    return {name: value for name, value in kept.items() if value != values[name]}


def _refuse_stale(
    subject: Reflection | AcceptedLesson, changes: dict[str, object], was: dict[str, JsonValue]
) -> None:
    current = {to_camel(name): value for name, value in _values(subject).items() if name in changes}
    if newer := [f'"{value}"' for name, value in current.items() if was.get(name, value) != value]:
        message = f"This was changed while you edited it, and now says {' and '.join(newer)}."
        raise Conflict(f"{message} Nothing was saved.", consent={"was": current})


def _edit_lesson(store: Store, lesson: AcceptedLesson, changes: dict[str, object]) -> Edited:
    edited = store.lessons.update(lesson, **{LESSON_FIELDS[k]: v for k, v in changes.items()})
    for other in store.lessons.all(project=lesson.project) if "lesson" in changes else []:
        if other.id != lesson.id and lesson_key(other.text) == lesson_key(edited.text):
            cure = f"`reflexion forget {lesson.id}` leaves one of them."
            if other.retired:
                cure = f"It is retired. `reflexion restore {other.id}` brings it back."
            raise InvalidInput(f"{other.id} says this already, so {lesson.id} is unchanged. {cure}")
    members = [each.id for each in store.members_of(lesson)] if "is_global" in changes else []
    index.changed(store, lesson.project, reflections=members, lessons=[lesson.id])
    return Edited(id=lesson.id, changed=list(map(to_camel, changes)), lesson=edited)


def _edit_reflection(
    store: Store,
    reflection: Reflection,
    changes: dict[str, object],
    may_merge_into: list[str] | None,
) -> Edited:
    edited_id, changed, notes = reflection.id, list(map(to_camel, changes)), []
    cause = f"edited by hand ({', '.join(changed)})"
    key = lesson_key(str(changes.get("lesson", reflection.lesson)))
    twin = store.reflections.newest(project=reflection.project, lesson_key=key)
    if twin and key != reflection.lesson_key:
        if may_merge_into is not None and twin.id not in may_merge_into:
            raise Conflict(
                f"{twin.id}, which is {twin.state}, says the same. Saving would merge the two "
                "into that one, which cannot be undone. Nothing was saved.",
                consent={"mayMergeInto": [twin.id]},
            )
        notes.append(f"{twin.id} says the same, so {reflection.id} was merged into it.")
        if twin.state is State.RETIRED:
            notes.append(f"It is retired. `reflexion restore {twin.id}` undoes that.")
        cause = f"{reflection.id} was {cause}, and merged into this"
        reflection = merge(store, reflection, into=twin)

    root_cause = f"root_cause:{changes.get('root_cause', reflection.root_cause)}"
    tags = [root_cause if tag.startswith("root_cause:") else tag for tag in reflection.tags]
    if "lesson" in changes and reflection.what_worked == reflection.lesson:
        changes = {"what_worked": changes["lesson"], **changes}  # A note says it in both.
    edited = store.reflections.update(reflection, **changes, lesson_key=key, tags=tags)
    story = {"project": edited.project, "reflection_id": edited.id}
    store.events.add(Event(**story, kind=EventKind.MOVED, state=edited.state, cause=cause))
    index.changed(store, edited.project, reflections={edited.id, edited_id})
    return Edited(id=edited.id, changed=changed, reflection=edited, notes=notes)


def merge(store: Store, reflection: Reflection, *, into: Reflection) -> Reflection:
    """Hand everything that names one reflection over to another, and delete the first."""

    def renamed(record_id: str) -> str:
        return into.id if record_id == reflection.id else record_id

    shared = store.occurrences.pluck("failure_id", [into.id], by="reflection_id")
    ours = store.occurrences.all(reflection_id=reflection.id)
    store.occurrences.delete(each.id for each in ours if each.failure_id in shared)
    if reflection.state is State.VERIFIED and into.state is State.UNVERIFIED:
        into = store.reflections.update(into, state=State.VERIFIED)
    for table in (store.occurrences, store.events, store.attempts):
        table.reassign("reflection_id", [reflection.id], into.id)
    store.lessons.reassign("source_id", [reflection.id], into.id)
    links = [*store.links.all(from_id=reflection.id), *store.links.all(to_id=reflection.id)]
    store.links.delete(link.id for link in links)
    for link in links:
        if (start := renamed(link.from_id)) != (end := renamed(link.to_id)):
            store.links.connect(start, link.type, end, project=link.project)
    for decision in store.decisions.all():
        if reflection.id in decision.reflection_ids:
            members = list(dict.fromkeys(map(renamed, decision.reflection_ids)))
            store.decisions.update(decision, reflection_ids=members)
    for review in store.reviews.all(project=reflection.project):
        corrections = [
            each.model_copy(update={"reflection_id": renamed(each.reflection_id)})
            for each in review.corrections
        ]
        if corrections != review.corrections:
            store.reviews.update(review, corrections=corrections)
    store.reflections.delete([reflection.id])
    occurrences = store.occurrences.count(reflection_id=into.id)
    return absorb(store, into, reflection, occurrences=occurrences)
