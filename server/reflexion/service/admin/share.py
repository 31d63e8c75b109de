"""`share`: a lesson, a reflection or a fix becomes a file that travels with the repository."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from textwrap import shorten as first_words

from pydantic import Field

from reflexion.service.base.arguments import Intake, Label, Request, Result
from reflexion.service.base.files import atomic_write
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.lessons.files import (
    FOLDER,
    LEADS_OUT,
    MAX_FILES,
    LessonFile,
    files_of,
    leads_out,
    origin_of,
)
from reflexion.service.lessons.find import find
from reflexion.service.lessons.fixes import withheld
from reflexion.service.lessons.lesson import Lesson
from reflexion.terminal.worktree.git import ignoring_rule
from reflexion.text.clean import plain
from reflexion.text.likeness import Output, excerpts, marks_of
from reflexion.text.shorten import clip
from reflexion_store import InvalidInput, ReflexionError, Store
from reflexion_store.records import FixKind, State

MOST_IDS, MOST_ERRORS, NAME_CHARS = 100, 5, 48

_START = r"(?:file://|(?<![\w./~\\])(?<!\w-))"
_HOMES = (
    r"/root|(?:/mnt)?(?:/[a-z])?/(?:home|Users)/[\w.@-]++",
    r"[A-Za-z]:[\\/]++Users[\\/]++[\w.@-]++(?: \w++(?=[\\/]))?",
)
_TEMPORARY = r"(?:/private)?/(?:(?:var/)?tmp|var/folders)"
_TOP = (
    r"(/(?!(?:usr|s?bin|lib|lib64|etc|dev|proc|sys|var|run|opt|tmp|Library|Applications)/)[\w.-]++)"
    r"|[A-Z]:(?=\\++(?!Windows|Program)[\w.-]++\\)"
)
_FOLDERS = r"(?:[\\/]++[\w.@+-]++(?=[\\/]++[\w.]))*+"


class ShareRequest(Request):
    ids: list[Label] = Field(
        min_length=1, max_length=MOST_IDS, description="Of lessons, reflections or fixes."
    )


class Shared(Result):
    files: list[LessonFile] = Field(description="One for each id, in their order.")


def share(workspace: Workspace, request: ShareRequest) -> Shared:
    """Nothing is written unless every id is good, and a file that exists is never changed."""
    here = workspace.project()
    root, store = _checkout(here), workspace.store
    lessons = [_shareable(workspace, request, each) for each in request.ids]
    written = [_file_of(store, lesson, root) for lesson in lessons]
    files, notes = [], []
    for given, lesson, (name, data) in zip(request.ids, lessons, written, strict=True):
        present = files_of(here)
        if file := present.in_place_of(lesson):
            notes.append(f"{given} is in {file.file} already, which is unchanged.")
        elif len(present.lessons()) >= MAX_FILES:
            raise InvalidInput(f"{FOLDER} is at its limit of {MAX_FILES} files. Remove some.")
        else:
            if not os.path.lexists(path := root / FOLDER / name):
                with atomic_write(path) as stream:
                    stream.write(data)
            if not (file := files_of(here).named(name)):
                raise ReflexionError(f"{FOLDER}/{name} is not read. `reflexion doctor` says why.")
            if file.before:
                notes.append(f"{given} is told before {', '.join(file.before)}, in every clone.")
            elif file.pinned:
                notes.append(f"{given} names no error, so every briefing holds it.")
            else:
                notes.append(
                    f'When its error comes back, an agent is told: "{clip(file.text, 200)}"'
                )
        files.append(file)
    rules = dict.fromkeys(ignoring_rule(root, each.file) for each in files)
    notes += [
        f"Git ignores what was shared, so no clone gets it. Change the rule at {rule}."
        for rule in rules
        if rule
    ]
    return Shared(files=files, notes=notes)


def _checkout(here: Project) -> Path:
    here.require_enabled()
    if not here.root:
        raise InvalidInput("This folder belongs to no project. Share from within a checkout.")
    if leads_out(here.root / FOLDER, here.root):
        raise InvalidInput(f"{FOLDER} {LEADS_OUT}")
    return here.root


def _shareable(workspace: Workspace, request: ShareRequest, given: str) -> Lesson:
    """Another project's words reach this repository only where that project is named."""
    lesson, project = find(workspace, given, request.project), workspace.project(request.project)
    lesson.require_stored()
    is_global = workspace.store.lessons.count(id=lesson.id, is_global=True)
    if not is_global and not project.reads(lesson.project, "project"):
        raise InvalidInput(
            f"{given} belongs to {lesson.project}. To share it here, name that as `project`."
        )
    if lesson.state is State.RETIRED:
        raise InvalidInput(f"{given} is retired. `reflexion restore {given}` brings it back.")
    if lesson.fix and not lesson.is_by_a_person:
        # A file is told in every clone, where none of the checks on a fix can be made.
        is_local = _anywhere(lesson.rule, filter(None, [project.root])) != lesson.rule
        reason = withheld(lesson.fix, None) or lesson.withheld
        if reason := reason or "it names a path of this machine" * is_local:
            raise InvalidInput(
                f"{lesson.id} is not shared, because {reason}. If it is right, put it in your own "
                f"words with `reflexion edit {lesson.id} --lesson`, and then share it."
            )
    return lesson


def _file_of(store: Store, lesson: Lesson, root: Path) -> tuple[str, bytes]:
    """The name ends in a hash of the file, so that two branches never give one name two texts."""
    from reflexion.service.lessons.markdown import Written, compose

    words = lesson.rule if lesson.approach in lesson.rule else f"{lesson.rule}\n\n{lesson.approach}"
    intake, errors, places = Intake(words), list[str](), [root]
    cause, is_rerun = (fix.cause, fix.kind is FixKind.RETRY) if (fix := lesson.fix) else ("", False)
    for failure in lesson.failures(store):
        places += [Path(run.folder) for run in store.runs.latest(1, failure_id=failure.id)]
        whole = failure.whole_error
        if len(errors) < MOST_ERRORS and not any(_finds(each, whole) for each in errors):
            parts = (_anywhere(intake.clean(e), places) for e in excerpts(whole, cause))
            errors += islice((each for each in parts if _finds(each, whole)), 1)
    if is_rerun and not errors:
        raise InvalidInput(
            f"{lesson.id} has no error to be recognised by, and means nothing without one. "
            f"Write the lesson by hand, in {FOLDER}."
        )
    text = _anywhere(intake.clean(plain(words)), places).strip()
    # An id such as L001 means another lesson in another store.
    source_id = lesson.source_id or lesson.id * (lesson.table != "lessons")
    origins = [each for each in (source_id, origin_of(lesson.rule)) if each]
    data = compose(Written(text, errors or None, origins, list(lesson.before) or None)).encode()
    title = errors[0] if is_rerun else text
    return f"{_slug(title)}-{hashlib.blake2b(data, digest_size=3).hexdigest()}.md", data


def _finds(excerpt: str, error: str) -> bool:
    marks = marks_of(excerpt)
    return bool(marks and Output(error).shows(marks))


def _anywhere(text: str, places: Iterable[Path]) -> str:
    """Of a path outside the checkout, the last name stays, which a cause may need."""
    for place in places:
        if len(place.parts) > 1:
            text = re.sub(rf"{_START}{re.escape(str(place))}(?![\w.-])", ".", text)
    own = [re.escape(str(Path.home()))] if len(Path.home().parts) > 1 else []
    home = rf"{_START}(?:{'|'.join([*own, *_HOMES])})(?![\w.-])"
    text = re.sub(rf"{home}(?:(?=[\\/]\.)|{_FOLDERS})", "~", text)  # `~/.cache` is anyone's.
    text = re.sub(rf"{_START}{_TEMPORARY}(?=/){_FOLDERS}", "/tmp", text)
    # That a folder exists tells `/data/sam/a.csv` from the route `/api/users/7`.
    return re.sub(
        rf"{_START}(?:{_TOP}){_FOLDERS}(?=[\\/])",
        lambda path: path[0] if path[1] and not os.path.isdir(path[1]) else "...",  # noqa: PTH112 (it never raises)
        text,
    )


def _slug(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    words = " ".join(re.findall(r"[a-z\d]+", letters.partition("\n")[0].lower()))
    return first_words(words, NAME_CHARS, placeholder="").replace(" ", "-") or "lesson"
