"""The lessons in a checkout's `.reflexion/lessons/`. The files are the truth, and are untrusted.

Every call looks at the folder. What was read of each file is kept, in this process and in the
user's cache folder, for as long as the file stays as it was.
"""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple, NoReturn

import platformdirs
from pydantic import Field, TypeAdapter

from reflexion.service.base.arguments import DEFAULT_LIMIT, Intake
from reflexion.service.base.files import atomic_write, decode
from reflexion.service.base.identity import project_named
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.lessons.lesson import Lesson, Match
from reflexion.service.lessons.triggers import MOST_TRIGGERS, read_trigger
from reflexion.text.clean import one_line
from reflexion.text.likeness import Likeness, Marks, Output, marks_of
from reflexion.text.regex import regex
from reflexion.text.shorten import clip
from reflexion.text.signature import lesson_key
from reflexion_store import InvalidInput, ReflexionError, Store
from reflexion_store.records import Failure, Model, RootCause, State

FOLDER = ".reflexion/lessons"
SUFFIXES = (".md", ".markdown")
MAX_FILES, MAX_BYTES, MAX_ERRORS, MAX_NAME_CHARS = 500, 32 * 1024, 20, 100

SETTLED_NS = 2 * 10**9
"""Some file systems tell time this coarsely, so a younger file can change and keep its stamp."""
SAVED_EVERY_S = 0.2
"""A hook may be ended before it has read every file. The next one goes on from there."""
CACHED_FOR_S = 30 * 86_400

LEADS_OUT = "is a link that leads out of the checkout. Put the real one in its place."

_ONLY_USES = regex(
    r"[^.]{0,80}?\b[Uu]se `((?:\.?venv|node_modules)/[\w./-]++)[^`]*+`, not `[^`]++`\."
)


class LessonFile(Model):
    id: str = Field(description="The file's name, or in a submodule its path.")
    file: str = Field(description="Its path from the checkout's root.")
    text: str
    errors: list[str] = Field([], description="Those that it answers.")
    before: list[str] = Field([], description="The commands and paths before which it is told.")
    pinned: bool = Field(False, description="It names no error or act, so every briefing holds it.")


@dataclass(frozen=True, kw_only=True)
class FileLesson(Lesson):
    """Only editing the file changes it."""

    asked_by = "repository"

    file: LessonFile

    @classmethod
    def of(cls, file: LessonFile, project: str, relevance: float = 1) -> "FileLesson":
        """People reviewed it, so it ranks as an accepted lesson does."""
        match = Match(
            id=file.id,
            task_id=None,
            project=project,
            relevance=relevance,
            root_cause=RootCause.OTHER,
            confidence=1,
            state=State.VERIFIED,
            occurrences=1,
            file=file.file,
        )
        return cls(
            id=file.id,
            project=project,
            text=file.text,
            is_by_a_person=True,
            before=tuple(file.before),
            match=match,
            file=file,
        )

    @property
    def label(self) -> str:
        return self.file.file

    def require_stored(self) -> NoReturn:
        raise InvalidInput(f"That lesson is the file {self.file.file}. Edit or delete the file.")

    def is_tested_by(self, store: Store, failure: Failure) -> bool:
        return False

    def records(self, store: Store) -> dict[str, object]:
        return {"file": self.file}

    def save_state(self, store: Store, state: State) -> None:
        self.require_stored()

    def editable(self) -> dict[str, object]:
        self.require_stored()


class _Read(NamedTuple):
    """What one file held when it had this stamp. With a problem, it holds nothing."""

    stamp: tuple[int, ...] = ()
    digest: str = ""
    problem: str = ""
    text: str = ""
    errors: tuple[str, ...] = ()
    marks: tuple[Marks, ...] = ()
    origins: tuple[str, ...] = ()
    before: tuple[str, ...] = ()

    @property
    def is_pinned(self) -> bool:
        return bool(self.text) and not (self.errors or self.before)


@dataclass(frozen=True)
class LessonFiles:
    """A checkout's lesson files at one moment, in the order of their names."""

    _reads: dict[str, _Read] = field(default_factory=dict)
    _problem: str = ""

    def joined(self, submodule: "LessonFiles", path: str) -> "LessonFiles":
        theirs = {f"{path}/{FOLDER}/{name}": read for name, read in submodule._reads.items()}
        problem = submodule._problem and f"{path}/{submodule._problem}"
        return LessonFiles(self._reads | theirs, self._problem or problem)

    def lessons(self) -> list[LessonFile]:
        return [self._view(name) for name, read in self._reads.items() if read.text]

    def pinned(self) -> list[LessonFile]:
        return [self._view(name) for name, e in self._reads.items() if e.is_pinned]

    def with_triggers(self) -> list[LessonFile]:
        return [self._view(name) for name, read in self._reads.items() if read.before]

    def problems(self) -> list[str]:
        named = [
            f"{_path_of(clip(one_line(name), MAX_NAME_CHARS))} {read.problem}"
            for name, read in self._reads.items()
            if read.problem
        ]
        return [self._problem, *named] if self._problem else named

    def named(self, given: str) -> LessonFile | None:
        """By its name, with or without the suffix, or by its path. Raises if it is unusable."""
        path = given.replace("\\", "/")
        wanted = path.rpartition(f"{FOLDER}/")[2]
        spellings = [wanted, *(wanted + suffix for suffix in SUFFIXES)]
        in_submodules = (name for name in self._reads if name.rpartition("/")[2] in spellings)
        for name in chain([path], spellings, in_submodules):
            if (read := self._reads.get(name)) and read.problem:
                raise InvalidInput(f"{_path_of(one_line(name))} {read.problem}")
            if read:
                return self._view(name)
        return None

    def answering(self, error: str) -> list[tuple[LessonFile, Likeness]]:
        """Closest first."""
        output, best = Output(error), dict[str, Likeness]()
        for name, read in self._reads.items():
            for marks in read.marks:
                if likeness := output.shows(marks):
                    best[name] = max(likeness, best.get(name, likeness))
        closest = sorted(best, key=lambda name: -best[name].relevance)
        return [(self._view(name), best[name]) for name in closest]

    def in_place_of(self, lesson: Lesson) -> LessonFile | None:
        """The file that was shared from a lesson, or that says the same."""
        if not self._reads:
            return None
        # Anyone can guess `L001`, and a repository must not be able to displace a person's rule.
        own_id = "" if lesson.asked_by == "user" else lesson.id
        wanted = {own_id, lesson.source_id, origin_of(lesson.rule)}
        names = (name for name, read in self._reads.items() if not wanted.isdisjoint(read.origins))
        return next(map(self._view, names), None)

    def _view(self, name: str) -> LessonFile:
        read = self._reads[name]
        return LessonFile(
            id=name,
            file=_path_of(name),
            text=read.text,
            errors=list(read.errors),
            before=list(read.before),
            pinned=read.is_pinned,
        )


def files_of(project: Project) -> LessonFiles:
    """It never raises: what cannot be used is among the `problems`."""
    if project.is_remote or not project.root or not project.settings.enabled:
        return LessonFiles()
    files = _files_at(project.root)
    for root in project.submodules:
        if _can_be_told(path := root.relative_to(project.root).as_posix()):
            files = files.joined(_files_at(root), path)
    return files


def _files_at(root: Path) -> LessonFiles:
    try:
        if not (folder := root / FOLDER).exists():
            return LessonFiles()
        if (folder.is_symlink() or folder.parent.is_symlink()) and leads_out(folder, root):
            return LessonFiles({}, f"{FOLDER} {LEADS_OUT}")
        with os.scandir(folder) as listing:
            entries = {each.name: each for each in listing if _is_meant(each.name)}
    except OSError as error:
        return LessonFiles(
            {}, f"{FOLDER} cannot be read: {error.strerror}. Make it a readable folder."
        )
    names = sorted(entries)
    reads = _cache_of(root).refreshed([entries[name] for name in names[:MAX_FILES]])
    if len(names) <= MAX_FILES:
        return LessonFiles(reads)
    crowded = f"{FOLDER} is over the limit of {MAX_FILES} files, so those from"
    return LessonFiles(
        reads, f"{crowded} {one_line(names[MAX_FILES])} on are not read. Remove some."
    )


def can_be_followed(file: LessonFile, project: Project) -> bool:
    """False if all that it says is to use an installed program, which this checkout lacks."""
    named = _ONLY_USES.fullmatch(file.text)
    return not (named and project.root) or os.path.lexists(project.root / named[1])


def asked_about(workspace: Workspace, named: str | None) -> Project:
    """The project that a reader names. This checkout's files are not another project's."""
    project = workspace.project(named)
    if not named or project.is_remote:
        return project
    place = project_named(named, workspace.cwd)
    root = place.root if place else None
    is_here = not root and project.name == workspace.project().name
    submodules = place.submodules if place else ()
    return project if is_here else replace(project, root=root, submodules=submodules)


def origin_of(text: str) -> str:
    """Unlike `L001`, it means one lesson in every store."""
    return lesson_key(text)[:12]


def leads_out(path: Path, root: Path) -> bool:
    return not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root))


def _is_meant(name: str) -> bool:
    return not name.startswith(".") and name.lower() != "readme.md"


class _Cache:
    """Threads may refresh it side by side, since each puts a whole new table in place."""

    def __init__(self, root: Path) -> None:
        # Another release may name causes differently, and an upgrade rewrites this file.
        about = repr((str(root), __file__, Path(__file__).stat().st_mtime_ns))
        self._root, self._name = root, f"{_digest(about.encode())}.json"
        self._reads: dict[str, _Read] = {}
        with suppress(OSError, RuntimeError, ValueError):
            self._reads = _table().validate_json(self._file.read_bytes())

    @property
    def _file(self) -> Path:
        return platformdirs.user_cache_path("reflexion", appauthor=False) / "lessons" / self._name

    def refreshed(self, entries: Sequence[os.DirEntry[str]]) -> dict[str, _Read]:
        known, reads, saved_at = self._reads, {}, time.monotonic()
        for entry in entries:
            before = known.get(entry.name)
            reads[entry.name] = read = self._look_at(entry, before)
            if read is not before and time.monotonic() - saved_at > SAVED_EVERY_S:
                self._save(known | reads)
                saved_at = time.monotonic()
        if reads != self._reads:
            self._save(reads)
        return reads

    def _look_at(self, entry: os.DirEntry[str], before: _Read | None) -> _Read:
        try:
            if entry.is_symlink() and (problem := _fault_of_link(Path(entry), self._root)):
                return _Read(problem=problem)
            status = entry.stat()
            stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
            if before and before.stamp == stamp:
                return before
            if problem := next(_faults(entry.name, status), ""):
                return _Read(problem=problem)
            is_settled = time.time_ns() - max(stamp[:2]) > SETTLED_NS
            with Path(entry).open("rb") as stream:
                data = stream.read(MAX_BYTES)
        except OSError as error:
            return _Read(problem=f"cannot be read: {error.strerror}. Mend or remove it.")
        digest = _digest(data)
        read = before if before and before.digest == digest else _understood(data)
        return read._replace(stamp=stamp if is_settled else (), digest=digest)

    def _save(self, reads: dict[str, _Read]) -> None:
        """With no cache folder to write to, each process reads the files for itself."""
        self._reads = reads
        with suppress(OSError, RuntimeError, ValueError, ReflexionError):
            with atomic_write(self._file, mode=0o600) as stream:
                stream.write(_table().dump_json(reads))
            for other in self._file.parent.iterdir():
                if time.time() - other.stat().st_mtime > CACHED_FOR_S:
                    other.unlink()


_cache_of = lru_cache(maxsize=16)(_Cache)


@cache
def _table() -> TypeAdapter[dict[str, _Read]]:
    return TypeAdapter(dict[str, _Read])


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def _fault_of_link(link: Path, root: Path) -> str:
    """Within a checkout lie files that nobody reviewed, such as `.env` and `.git/config`."""
    if leads_out(link, root):
        return LEADS_OUT
    is_markdown = os.path.realpath(link).lower().endswith(SUFFIXES)
    return "" if is_markdown else "is a link to no Markdown file. Remove it."


def _faults(name: str, status: os.stat_result) -> Iterator[str]:
    if not stat.S_ISREG(status.st_mode):
        yield f"is no file. Keep each lesson directly in {FOLDER}."
    if not name.lower().endswith(SUFFIXES):
        yield "is not named as Markdown. End its name with .md."
    if not _can_be_told(name):
        yield f"needs a name of at most {MAX_NAME_CHARS} printable characters, with no < or >."
    if status.st_size > MAX_BYTES:
        yield f"is over the limit of {MAX_BYTES // 1024} KB. Keep only the lines that matter."


def _can_be_told(name: str) -> bool:
    """An agent is told a file's path outside the quote."""
    return len(name) <= MAX_NAME_CHARS and name.isprintable() and not {*"<>"} & {*name}


def _path_of(name: str) -> str:
    """A submodule's files go by their paths already."""
    return name if "/" in name else f"{FOLDER}/{name}"


def _understood(data: bytes) -> _Read:
    from reflexion.service.lessons.markdown import parse  # Most calls find nothing new to read.

    try:
        # An agent is told no letter that a reviewer could not see.
        source = re.sub(r"[^\t\r\n]++", lambda run: one_line(run[0]), decode(data, "")[0])
        lesson, errors, origins, acts = parse(source)
        before = tuple(map(read_trigger, acts or ()))
    except InvalidInput as error:
        return _Read(problem=str(error).strip())
    except ValueError as error:
        return _Read(problem=f"has a line under `Before` that {error}.")
    if acts is not None and not 0 < len(acts) <= MOST_TRIGGERS:
        return _Read(problem=f"needs 1 to {MOST_TRIGGERS} commands or paths under `Before`.")
    if len(errors or ()) > MAX_ERRORS:
        return _Read(problem=f"is over the limit of {MAX_ERRORS} errors. Keep the usual ones.")
    intake = Intake(source)
    kept = (intake.keep("error", each) for each in errors or ())
    marked = {each: marks for each in kept if (marks := marks_of(each))}
    if errors is not None and not marked:
        return _Read(
            problem="has no error under `When` that tells one failure from another. "
            "Paste the error's own words there, or remove the heading to pin the lesson."
        )
    text = clip(intake.clean(lesson), DEFAULT_LIMIT)
    return _Read(
        text=text,
        errors=tuple(marked),
        marks=tuple(marked.values()),
        origins=(*origins, origin_of(text)),
        before=before,
    )
