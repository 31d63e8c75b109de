"""Finds a lesson by its id. Only this file reads which source an id belongs to."""

from collections.abc import Iterable

from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.lessons.accepted import Accepted
from reflexion.service.lessons.files import FileLesson, asked_about, files_of
from reflexion.service.lessons.fixes import FixLesson, twins_of
from reflexion.service.lessons.lesson import Lesson
from reflexion.service.lessons.reflections import ReflectionLesson
from reflexion.text.regex import regex
from reflexion.text.signature import lesson_key
from reflexion_store import InvalidInput, NotFound, Store
from reflexion_store.records import Failure

_ID = regex(r"[rifp]_[0-9a-f]{1,16}|L\d{3,9}")
_LISTED = "`reflexion list` shows the ids."


def is_an_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def find(workspace: Workspace, given: str, named: str | None) -> Lesson:
    """A unique prefix of an id is enough. `named` is the project that the caller gave."""
    found = find_record(workspace, given, named)
    if isinstance(found, Failure):
        raise InvalidInput(
            f"{found.id} is a failure, which is kept as it happened and holds no lesson. "
            f"`reflexion show {found.id}` names its reflection and its fix."
        )
    return found


def find_record(workspace: Workspace, given: str, named: str | None) -> Lesson | Failure:
    store, project = workspace.store, asked_about(workspace, named)
    # A file may be named `L001.md`, and must not hide the record.
    if not is_an_id(given) and (file := files_of(project).named(given)):
        return FileLesson.of(file, project.name)
    if given.startswith("p_"):
        raise InvalidInput(
            f"{given} is a pattern. `reflexion suggest {given}` shows it, "
            f"and `reflexion reject {given}` drops it."
        )
    if given.startswith("f_"):
        return workspace.resolve(store.failures, given, named)
    if given.startswith("i_"):
        return FixLesson.of(workspace.resolve(store.fixes, given, named), project)
    if given.startswith("L"):  # Its id must be whole: `L00` would mean whichever is left.
        record = store.lessons.get(given)
        if not (record and project.can_read(record, "project" if named else "all")):
            raise NotFound(f"No lesson has the id {given!r}. {_LISTED}")
        return Accepted.of(record, store, project)
    try:
        reflection = workspace.resolve(store.reflections, given, named)
    except NotFound as error:
        raise NotFound(f"{error} {_LISTED}") from None
    return ReflectionLesson.of(reflection, project.settings.min_confidence)


def among(store: Store, project: Project, ids: Iterable[str]) -> list[Lesson]:
    """Those of these whole ids that still name a lesson."""
    ids = set(ids)
    of_kind = {kind: [e for e in ids if e.startswith(kind)] for kind in ("r_", "i_", "L")}
    files = files_of(project).lessons() if not all(map(is_an_id, ids)) else []
    floor = project.settings.min_confidence
    return [
        *(ReflectionLesson.of(each, floor) for each in store.reflections.among(of_kind["r_"])),
        *(FixLesson.of(each, project) for each in store.fixes.among(of_kind["i_"])),
        *(Accepted.of(each, store, project) for each in store.lessons.among(of_kind["L"])),
        *(FileLesson.of(each, project.name) for each in files if each.id in ids),
    ]


def saying_the_same(store: Store, project: Project, lesson: Lesson) -> list[Lesson]:
    """The project's other stored lessons that have its words."""
    key = lesson_key(lesson.rule)
    ids = [each.id for each in store.reflections.all(project=lesson.project, lesson_key=key)]
    ids += [each.id for each in store.lessons.all(project=lesson.project)]
    ids += [each.id for each in twins_of(store, lesson.fix)] if lesson.fix else []
    rules = [each for each in store.lessons_of(ids) if each.said]
    hidden = store.links.pluck("from_id", (each.id for each in rules), by="to_id")
    ids = [each for each in ids if each not in hidden]  # They are told only as their rules.
    others = (e for e in among(store, project, ids) if e.original.id != lesson.original.id)
    return [e for e in others if e.text == lesson.text or lesson_key(e.rule) == key]
