"""`share`: a lesson, a reflection or a fix becomes a file that travels with the repository."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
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
    refuse_file,
)
from reflexion.service.lessons.fix_text import as_a_rule
from reflexion.service.lessons.fixes import withheld
from reflexion.terminal import ignoring_rule
from reflexion.text.clean import plain
from reflexion.text.likeness import Output, excerpts, marks_of
from reflexion_store import InvalidInput, NotFound, ReflexionError, Store
from reflexion_store.records import AcceptedLesson, Failure, Fix, FixKind, Reflection, State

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


@dataclass(frozen=True)
class _Shareable:
    text: str
    said: str
    """As the store words it."""
    source_id: str = ""
    failures: Iterable[Failure] = ()
    cause: str = ""
    needs_an_error: bool = False


def share(workspace: Workspace, request: ShareRequest) -> Shared:
    """Nothing is written unless every id is good, and a file that exists is never changed."""
    here = workspace.project()
    root, store = _checkout(here), workspace.store
    source = workspace.project(request.project)
    drafts = [_draft(store, _record(workspace, request, each), source) for each in request.ids]
    written = [_file_of(store, draft, root) for draft in drafts]
    files, notes = [], []
    for given, draft, (name, data) in zip(request.ids, drafts, written, strict=True):
        shelf = files_of(here)
        if file := shelf.in_place_of(draft.source_id, draft.said):
            notes.append(f"{given} is in {file.file} already, which is unchanged.")
        elif len(shelf.lessons()) >= MAX_FILES:
            raise InvalidInput(f"{FOLDER} is at its limit of {MAX_FILES} files. Remove some.")
        else:
            if not os.path.lexists(path := root / FOLDER / name):
                with atomic_write(path) as stream:
                    stream.write(data)
            if not (file := files_of(here).named(name)):
                raise ReflexionError(f"{FOLDER}/{name} is not read. `reflexion doctor` says why.")
            if file.pinned:
                notes.append(f"{given} names no error, so every briefing holds it.")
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


def _record(
    workspace: Workspace, request: ShareRequest, given: str
) -> AcceptedLesson | Reflection | Fix:
    """Another project's words reach this repository only where that project is named."""
    store = workspace.store
    found: AcceptedLesson | Reflection | Fix | None
    refuse_file(workspace, given)
    match given[:2]:
        case "r_":
            found = workspace.resolve(store.reflections, given, request.project)
        case "i_":
            found = workspace.resolve(store.fixes, given, request.project)
        case _:
            found = store.lessons.get(given)
    if not found:
        raise NotFound(
            f"No lesson, reflection or fix has the id {given!r}. "
            "`reflexion list` shows the ids, and `reflexion briefing` those that are pinned."
        )
    is_global = isinstance(found, AcceptedLesson) and found.is_global
    if not is_global and not workspace.project(request.project).reads(found.project, "project"):
        raise InvalidInput(
            f"{given} belongs to {found.project}. To share it here, name that as `project`."
        )
    is_retired = isinstance(found, Reflection) and found.state is State.RETIRED
    if is_retired or (isinstance(found, Fix | AcceptedLesson) and found.retired):
        raise InvalidInput(f"{given} is retired. `reflexion restore {given}` brings it back.")
    return found


def _draft(store: Store, record: AcceptedLesson | Reflection | Fix, project: Project) -> _Shareable:
    match record:
        case Fix():
            failures, said = store.failures.among([record.failure_id]), as_a_rule(record)
            _require_shareable(record, said, project)
            is_no_rule = record.kind is FixKind.RETRY
            return _Shareable(said, said, record.id, failures, record.cause, is_no_rule)
        case Reflection():
            approach = record.what_worked or record.next_time_approach
            text = record.lesson if approach in record.lesson else f"{record.lesson}\n\n{approach}"
            return _Shareable(text, record.lesson, record.id, _failures_of(store, [record]))
        case AcceptedLesson():
            members = [] if record.pinned else store.members_of(record)
            # A global lesson's text is for every project. Its members' errors are not.
            own = [each for each in members if project.reads(each.project, "project")]
            return _Shareable(
                record.text, record.text, record.source_id or "", _failures_of(store, own)
            )


def _require_shareable(fix: Fix, text: str, project: Project) -> None:
    """A file is told in every clone, where none of the checks on a fix can be made."""
    reason = withheld(fix, None)
    if not reason and _anywhere(text, filter(None, [project.root])) != text:
        reason = "it names a path of this machine"
    if reason := reason or withheld(fix, project.root_for(fix.project)):
        raise InvalidInput(
            f"{fix.id} is not shared, because {reason}. If it is right, put it in your own words "
            "with `reflexion pin`, and share that."
        )


def _failures_of(store: Store, reflections: Iterable[Reflection]) -> list[Failure]:
    drawn = (store.occurrences.latest(20, reflection_id=each.id) for each in reflections)
    return store.failures.among(
        each.failure_id for some in drawn for each in some if each.failure_id
    )


def _file_of(store: Store, draft: _Shareable, root: Path) -> tuple[str, bytes]:
    """The name ends in a hash of the file, so that two branches never give one name two texts."""
    from reflexion.service.lessons.markdown import Written, compose

    intake, errors, places = Intake(draft.text), list[str](), [root]
    for failure in draft.failures:
        places += [Path(run.folder) for run in store.runs.latest(1, failure_id=failure.id)]
        whole = failure.whole_error
        if len(errors) < MOST_ERRORS and not any(_finds(each, whole) for each in errors):
            parts = (_anywhere(intake.clean(e), places) for e in excerpts(whole, draft.cause))
            errors += islice((each for each in parts if _finds(each, whole)), 1)
    if draft.needs_an_error and not errors:
        raise InvalidInput(
            f"{draft.source_id} has no error to be recognised by, and means nothing without one. "
            f"Write the lesson by hand, in {FOLDER}."
        )
    text = _anywhere(intake.clean(plain(draft.text)), places).strip()
    origins = [each for each in (draft.source_id, origin_of(draft.said)) if each]
    data = compose(Written(text, errors or None, origins)).encode()
    title = errors[0] if draft.needs_an_error else text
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
