"""Ask git about a repository, without changing it."""

import io
import os
import subprocess
from pathlib import Path

TIMEOUT_S = 3
UNTRACKED, IGNORED = "?", "!"


class Unknown(Exception):
    """The working tree cannot be read, or not quickly."""


def root_of(folder: Path) -> Path | None:
    return next(filter(is_root, (folder, *folder.parents)), None)


def is_root(folder: Path) -> bool:
    """Codex's sandbox can leave an empty `.git` behind, which makes no repository."""
    return (folder / ".git").is_file() or (folder / ".git" / "HEAD").exists()


def status(root: Path) -> tuple[str | None, dict[str, str]]:
    """HEAD, if there is one, and each path that differs from it, with git's mark for how."""
    options = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames")
    listing = _run(root, "status", *options, "--untracked-files=all", "--ignored=matching")
    head, paths = None, {}
    for entry in os.fsdecode(listing).split("\0"):
        if entry.startswith("# branch.oid ") and not entry.endswith("(initial)"):
            head = entry.split()[2]
        elif fields := {"1": 8, "u": 10, UNTRACKED: 1, IGNORED: 1}.get(entry[:1]):
            paths[entry.split(" ", fields)[-1]] = entry[0]
    return head, paths


def tracked(root: Path) -> list[str]:
    return os.fsdecode(_run(root, "ls-files", "-z")).split("\0")[:-1]


def ignoring_rule(root: Path, path: str) -> str | None:
    """Where git is told to ignore the path, such as `.gitignore:3`. None if git cannot say."""
    try:
        said = _run(root, "check-ignore", "-z", "--verbose", "--stdin", stdin=os.fsencode(path))
    except Unknown:
        return None
    source, line, pattern, *_ = os.fsdecode(said).split("\0")
    return None if pattern.startswith("!") else f"{source}:{line}"


def committed_between(root: Path, old: str | None, new: str | None) -> set[str]:
    if old == new:
        return set()
    if old and new:
        listing = _run(root, "diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)
    else:
        listing = _run(root, "ls-tree", "-r", "-z", "--name-only", f"{old or new}")
    return set(os.fsdecode(listing).split("\0")) - {""}


def submodule_commit(root: Path, commit: str | None, path: str) -> str | None:
    entry = _run(root, "ls-tree", commit, "--", path).split() if commit else []
    return entry[2].decode() if entry[1:2] == [b"commit"] else None


def contents(root: Path, commit: str, paths: list[str], most_bytes: int) -> dict[str, bytes | None]:
    """What these paths held at a commit: None for a large file, and no entry for an absent one."""
    paths = [path for path in paths if "\n" not in path]
    if not paths:
        return {}
    asked = os.fsencode("".join(f"{commit}:{path}\n" for path in paths))
    headers = _run(root, "cat-file", "--batch-check", stdin=asked).split(b"\n")
    found = {
        path: header.split()
        for path, header in zip(paths, headers, strict=False)
        if not header.endswith(b" missing")
    }
    small = {
        path: header
        for path, header in found.items()
        if header[1] == b"blob" and int(header[2]) <= most_bytes
    }
    asked = b"".join(header[0] + b"\n" for header in small.values())
    blobs = io.BytesIO(_run(root, "cat-file", "--batch", stdin=asked) if small else b"")
    held: dict[str, bytes | None] = dict.fromkeys(found)
    for path, header in small.items():
        blobs.readline()
        held[path] = blobs.read(int(header[2]) + 1)[:-1]
    return held


def _run(root: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    # Inside a git hook, GIT_DIR and GIT_INDEX_FILE would point at another repository.
    redirecting = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    env = {name: value for name, value in os.environ.items() if name not in redirecting}
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments],
            cwd=root,
            env=env,
            input=stdin,
            capture_output=True,
            timeout=TIMEOUT_S,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError) as error:
        raise Unknown from error
