"""`pin` and `unpin`: the lessons that every briefing holds."""

import re

from pydantic import Field

from reflexion.service.base.arguments import FilledText, Intake, Label, Request, Result
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons import index
from reflexion.service.lessons.files import refuse_file
from reflexion.service.lessons.fix_text import as_a_rule
from reflexion.service.lessons.lifecycle import set_retired
from reflexion.text.signature import lesson_key
from reflexion_store import InvalidInput, NotFound
from reflexion_store.records import AcceptedLesson, LinkType

MAX_CHARS = 500
"""With its wrapper, one pinned lesson of this length fills a briefing."""

_ID = re.compile(r"[rifp]_[0-9a-f]{1,16}|L\d{3,9}")


class PinRequest(Request):
    text: FilledText = Field(description="The lesson, or the id of a reflection, fix or lesson.")


class UnpinRequest(Request):
    id: Label = Field(description="The pinned lesson's, or that of what it was made from.")


class Pinned(Result):
    lesson: AcceptedLesson


def pin(workspace: Workspace, request: PinRequest) -> Pinned:
    """Pinning what is pinned already changes nothing."""
    store = workspace.store
    workspace.project(request.project).require_enabled()
    with store.transaction():
        lesson = _lesson_for(workspace, request)
        if len(lesson.text) > MAX_CHARS:
            raise InvalidInput(
                f"That is {len(lesson.text):,} characters, and a briefing has room for "
                f"{MAX_CHARS}. Pin it in fewer words."
            )
        for known in store.lessons.all(project=lesson.project):
            if lesson_key(known.text) == lesson_key(lesson.text):
                known = set_retired(store, known, retired=False) if known.retired else known
                return Pinned(lesson=store.lessons.update(known, pinned=True))
        notes = workspace.notes_if_new(request.project)
        store.lessons.add(lesson)
        if source := store.reflections.get(lesson.source_id or ""):
            store.links.connect(source.id, LinkType.SUPPORTS, lesson.id, project=lesson.project)
        index.changed(store, lesson.project, lessons=[lesson.id])
    return Pinned(lesson=lesson, notes=notes)


def unpin(workspace: Workspace, request: UnpinRequest) -> Pinned:
    """A lesson that `pin` made is retired, and so kept. An accepted one stays, unpinned."""
    store = workspace.store
    refuse_file(workspace, request.id)
    project = workspace.project(request.project).name if request.project else None
    with store.transaction():
        found = [
            each
            for each in store.lessons.all(project=project, pinned=True)
            if each.id == request.id or (each.source_id or "").startswith(request.id)
        ]
        if len(found) != 1:
            raise NotFound(
                f"No one pinned lesson has the id {request.id!r}. `reflexion briefing` lists them."
            )
        lesson = store.lessons.update(found[0], pinned=False)
        if lesson.source_id is not None:
            lesson = set_retired(store, lesson, retired=True)
    notes = [f"It is retired. `reflexion restore {lesson.id}` brings it back."] * lesson.retired
    return Pinned(lesson=lesson, notes=notes)


def _lesson_for(workspace: Workspace, request: PinRequest) -> AcceptedLesson:
    store, given = workspace.store, request.text.strip()
    if len(given.split()) == 1:  # A sentence may end in a file's path.
        refuse_file(workspace, given)
    match given[0] if _ID.fullmatch(given) else None:
        case "L":
            return workspace.resolve(store.lessons, given, request.project)
        case "r":
            reflection = workspace.resolve(store.reflections, given, request.project)
            project, text, source_id = reflection.project, reflection.lesson, reflection.id
        case "i":
            fix = workspace.resolve(store.fixes, given, request.project)
            project, text, source_id = fix.project, as_a_rule(fix), fix.id
        case None:
            project = workspace.project(request.project).name
            text, source_id = Intake().clean(given), ""
        case _:
            raise InvalidInput(
                f"{given} holds no lesson. Pin words, a reflection, a fix or a lesson."
            )
    return AcceptedLesson(
        id=store.lessons.next_id(),
        project=project,
        text=text,
        theme="Pinned",
        pinned=True,
        source_id=source_id,
    )
