"""List the files of a working tree that git cannot vouch for."""

import hashlib
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from reflexion.terminal.worktree import git, names
from reflexion.terminal.worktree.git import IGNORED, UNTRACKED, Unknown
from reflexion.terminal.worktree.privacy import ignore_patterns, is_secret

MOST_FILES = 3000
WALK_S = 1.0
LARGEST_FILE_BYTES = 200_000
ABSENT = ""


@dataclass(frozen=True, slots=True)
class Listing:
    """In a repository, the paths that differ from `head`; in a plain folder, all of them."""

    root: Path
    head: str | None
    paths: list[str]
    ignored: tuple[str, ...]

    def is_private(self, path: str) -> bool:
        return is_secret(path) or f"{path}/".startswith(self.ignored)


def list_tree(folder: Path) -> Listing:
    root = git.root_of(folder)
    if root and not _is_too_wide(root):
        head, marks = git.status(root)
        tree = _listing_of(root, head, marks.items())
        if not f"{folder.relative_to(root).as_posix()}/".startswith(tree.ignored):
            return tree
    if _is_too_wide(folder) or not folder.is_dir():
        raise Unknown
    return _listing_of(folder, None, _walk(folder))


def modified_since(folder: Path, since: float) -> dict[str, float] | None:
    """When each file changed, committed or not. A deleted one has its folder's time."""
    try:
        tree = list_tree(folder)
        tracked = git.tracked(tree.root) if tree.head else []
    except (Unknown, OSError):
        return None
    times = {path: modified_at(tree.root, path) for path in tracked}
    for path in tree.paths:
        places = (path, *map(str, Path(path).parents))
        times[path] = next(filter(None, (modified_at(tree.root, each) for each in places)), 0)
    return {
        p: at for p, at in times.items() if at > since and not names.is_artefact(p, tracked=True)
    }


def _listing_of(root: Path, head: str | None, marks: Iterable[tuple[str, str]]) -> Listing:
    paths, ignored = [], []
    for path, mark in marks:
        if mark == IGNORED:
            ignored.append(path.removesuffix("/") + "/")
        # An ignored `.env` is still watched: editing it is a common fix.
        watched = mark != IGNORED or (is_secret(path) and not path.endswith("/"))
        tracked = mark not in (UNTRACKED, IGNORED)
        if watched and not (names.is_artefact(path, tracked=tracked) or _is_open_db(root, path)):
            paths.append(path.removesuffix("/"))
        if len(paths) > MOST_FILES:
            raise Unknown
    return Listing(root, head, paths, tuple(ignored))


def read(root: Path, path: str, most_bytes: int = LARGEST_FILE_BYTES) -> bytes | None:
    """The content of a small, regular file that is no secret. Links are not followed."""
    with suppress(OSError):
        status = (root / path).lstat()
        small = stat.S_ISREG(status.st_mode) and status.st_size <= most_bytes
        if small and not is_secret(path) and not _is_open_db(root, path):
            return (root / path).read_bytes()
    return None


def fingerprint(root: Path, path: str) -> str:
    """A file's fingerprint. A secret is never hashed, since a short one could be guessed."""
    try:
        status = (root / path).lstat()
    except OSError:
        return ABSENT
    if stat.S_ISDIR(status.st_mode):  # a submodule, or a repository within this one
        inner = sorted(name for name, mark in _walk(root / path) if mark != IGNORED)
        return _digest(ascii([(name, modified_at(root / path, name)) for name in inner]).encode())
    if (content := read(root, path)) is None:
        return f"{status.st_size}@{status.st_mtime_ns}"
    return _digest(content) + ("x" if status.st_mode & stat.S_IXUSR else "")


def modified_at(root: Path, path: str) -> float:
    """When a file was last changed, or 0 if it is gone."""
    try:
        return (root / path).lstat().st_mtime
    except OSError:
        return 0


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=6).hexdigest()


def _is_open_db(root: Path, path: str) -> bool:
    """Whether a file is an open SQLite database. Reading our own store would drop its locks."""
    return os.path.lexists(root / f"{path.removesuffix('-wal').removesuffix('-shm')}-shm")


def _is_too_wide(folder: Path) -> bool:
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111 (Path.home may raise)
    return folder == folder.parent or home.is_relative_to(folder)


def _walk(root: Path) -> Iterator[tuple[str, str]]:
    """Paths and their marks, as git would list them if nothing were tracked."""
    deadline = time.monotonic() + WALK_S
    pending: list[tuple[str, list[str]]] = [("", [])]
    while pending:
        prefix, ignored = pending.pop()
        ignored = ignored + ignore_patterns(root / prefix)
        with suppress(OSError), os.scandir(root / prefix) as entries:
            for entry in entries:
                if time.monotonic() > deadline:
                    raise Unknown
                path = prefix + entry.name
                is_folder = entry.is_dir(follow_symlinks=False)
                if names.is_artefact(path + "/" * is_folder, tracked=False):
                    continue
                if any(fnmatch(f"/{path}", pattern) for pattern in ignored):
                    yield path + "/" * is_folder, IGNORED
                elif not is_folder:
                    yield path, UNTRACKED
                elif _can_hold_source(Path(entry)):
                    pending.append((f"{path}/", ignored))


def _can_hold_source(folder: Path) -> bool:
    """A virtual environment cannot, nor a folder that is closed to us, such as a container's."""
    with suppress(PermissionError):
        return not (folder / "pyvenv.cfg").exists()
    return False
