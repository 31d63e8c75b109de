"""Ask git about a repository, without changing it."""

import io
import os
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

Done = subprocess.CompletedProcess[bytes]

TIMEOUT_S, HURRIED_S = 3, 0.3
UNTRACKED, IGNORED = "?", "!"

_DATA_SETTINGS = (
    r"^(core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol"
    r"|sparsecheckout)|extensions\.(objectformat|refstorage))$"
)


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


def listed(root: Path, kinds: list[str], pathspecs: list[str]) -> list[str]:
    """What `ls-files` lists with options such as `--modified`. Nothing if git cannot say."""
    return _names(root, "ls-files", "-z", "--exclude-standard", *kinds, "--", *pathspecs)


def staged(root: Path) -> list[str]:
    return _names(root, "diff-index", "-z", "--cached", "--name-only", "HEAD", "--")


def _names(root: Path, *arguments: str) -> list[str]:
    """An agent's call waits for the answer."""
    try:
        return os.fsdecode(_ask(root, *arguments, timeout_s=HURRIED_S).stdout).split("\0")[:-1]
    except (Unknown, ValueError):
        return []


def ignoring_rule(root: Path, path: str) -> str | None:
    """Where git is told to ignore the path, such as `.gitignore:3`. None if git cannot say."""
    try:
        said = _run(root, "check-ignore", "-z", "--verbose", "--stdin", stdin=os.fsencode(path))
    except Unknown:
        return None
    source, line, pattern, *_ = os.fsdecode(said).split("\0")
    return None if pattern.startswith("!") else f"{source}:{line}"


def ignores(root: Path, path: Path, timeout_s: float) -> bool:
    """Whether git ignores the path, which need not exist."""
    done = _ask(root, "check-ignore", "-q", str(path), timeout_s=timeout_s)
    if done.returncode not in (0, 1):
        raise Unknown
    return done.returncode == 0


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


def is_refused(root: Path) -> bool:
    """Whether git distrusts the repository, as it does one that another user owns."""
    return _is_refusal(_git(root, "rev-parse", "--git-dir"))


def _run(root: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    if (done := _ask(root, *arguments, stdin=stdin)).returncode:
        raise Unknown
    return done.stdout


def _ask(root: Path, *arguments: str, stdin: bytes = b"", timeout_s: float | None = None) -> Done:
    done = _git(root, *arguments, stdin=stdin, timeout_s=timeout_s)
    return _git_without_config(root, *arguments, stdin=stdin) if _is_refusal(done) else done


def _is_refusal(done: Done) -> bool:
    return done.returncode != 0 and b"safe.directory" in done.stderr


def _git_without_config(root: Path, command: str, *arguments: str, stdin: bytes) -> Done:
    """Read a repository that git distrusts, without trusting it.

    The danger is in its config and hooks, which can name programs to run. Git looks for both in
    its "common" folder, so it is given one of ours, with only the settings that describe the data.
    """
    if command == "status":  # To look into a submodule, git would use that one's own config.
        arguments = ("--ignore-submodules=dirty", *arguments)
    try:
        own = _pointed_at(root / ".git", root) or root / ".git"
        shared = _pointed_at(own / "commondir", own) or own
        found = _git(root, "config", "--file", f"{shared}/config", "--get-regexp", _DATA_SETTINGS)
        settings = re.findall(rb"(?m)^(\w+)\.(\w+) (\w+)$", found.stdout)
        with TemporaryDirectory() as ours:
            Path(ours, "config").write_bytes(b"".join(b"[%b] %b = %b\n" % e for e in settings))
            for name in ("refs", "info"):
                Path(ours, name).mkdir()
            if (excluded := shared / "info" / "exclude").is_file():
                shutil.copyfile(excluded, Path(ours, "info", "exclude"))
            places = {"GIT_DIR": str(own), "GIT_WORK_TREE": str(root), "GIT_COMMON_DIR": ours}
            places["GIT_OBJECT_DIRECTORY"] = f"{shared}/objects"
            return _git(root, command, *arguments, stdin=stdin, timeout_s=None, **places)
    except (OSError, ValueError) as error:
        raise Unknown from error


def _pointed_at(file: Path, start: Path) -> Path | None:
    """The folder that a worktree's `.git` or `commondir` file names."""
    if not file.is_file():
        return None
    return start / os.fsdecode(file.read_bytes().removeprefix(b"gitdir: ").strip())


def _git(
    root: Path,
    *arguments: str,
    stdin: bytes = b"",
    timeout_s: float | None = None,
    **variables: str,
) -> Done:
    # Inside a git hook, GIT_DIR and GIT_INDEX_FILE would point at another repository.
    redirecting = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    env = {name: value for name, value in os.environ.items() if name not in redirecting}
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments],
            cwd=root,
            env=env | variables,
            input=stdin,
            capture_output=True,
            timeout=timeout_s or TIMEOUT_S,
            check=False,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise Unknown from error
