"""What a logged command shows of the repository that it ran in."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from reflexion.service.base.identity import spellings
from reflexion.service.sessions.events import CommandEnded, FileEdited, RepositorySeen, SessionEvent
from reflexion.terminal.commands.calls import Call, calls_of
from reflexion.text.regex import regex

MOST_COMMITS = 20

_TELLING = regex(r"\b(?:git|gh|glab|go|make|mise|just|task)\b")
_DRIVE = regex(r"(?s)(?:.*[\\/])?([A-Za-z]):(?:[\\/]|$)(.*)")
_CD_TO_A_DRIVE = regex(
    r"""(?i)^(?:cd|set-location)(?: /d)? (?:["']([a-z]:[^"']*+)["']|([a-z]:[^\s;&|]*+))"""
)
_HOME = regex(r"(?:/[a-z]|[A-Za-z]:)?/(?:Users|home)/[^/]+|/root(?=/|$)")
_LISTED_REMOTE = regex(r"(?m)^(origin|upstream)\s++(\S++) \(fetch\)")
_URL = regex(r"(?:[a-z]++://|[\w.-]++@)\S++")
_TRANSFER = regex(r"(?m)^(?:To|From) (\S++)\r?$")
_REQUEST = regex(r"(?m)^(https://\S+?)(?:/-)?/(?:pull|merge_requests)/\d++\r?$")
_GO_PACKAGE = regex(
    r"(?m)^(?:ok|FAIL|\?|#)[ \t]++((?:github\.com|bitbucket\.org|codeberg\.org)/[\w.-]++/[\w.-]++)"
)
_COMMIT = regex(
    r"(?m)^(?:HEAD is now at |\[\S++ |\* )?([0-9a-f]{7})[0-9a-f]{0,33}\]? (?:\(.*?\) )?(\w.{9})"
)
_LISTED_WORKTREE = regex(r"(?m)^worktree (.++)|^(\S.*?\S) ++(?:[0-9a-f]{7,} [\[(]|\(bare\))")
_TAKE_A_VALUE = ("-b", "-B", "-c", "-C", "-o", "--branch", "--depth", "--filter", "--reason")


def local_path(path: Path) -> Path:
    """Outside Windows, `D:\\app` becomes `/d/app`, which is how Git Bash writes it."""
    text = str(path)
    if os.name == "nt" or not (":" in text or "\\" in text):
        return path
    if drive := _DRIVE.fullmatch(text):
        text = f"/{drive[1].lower()}/{drive[2]}"
    return Path(os.path.normpath("/" + text.replace("\\", "/").lstrip("/")))


def with_local_paths(event: SessionEvent) -> SessionEvent:
    """Puts the folder, the file and a leading `cd` of a Windows log through `local_path`."""
    if (folder := local_path(event.folder)) == event.folder:
        return event
    if isinstance(event, FileEdited):
        return replace(event, folder=folder, file=local_path(event.file))
    if isinstance(event, CommandEnded) and (cd := _CD_TO_A_DRIVE.match(event.line)):
        there = shlex.quote(str(local_path(Path(cd[1] or cd[2]))))
        return replace(event, folder=folder, line=f"cd {there}{event.line[cd.end() :]}")
    return replace(event, folder=folder)


def home_of(folder: Path) -> Path | None:
    """The home that a folder lies in, also on another machine."""
    found = _HOME.match(folder.as_posix())
    return Path.home() if folder.is_relative_to(Path.home()) else found and Path(found[0])


def clues_in(command: CommandEnded) -> Iterator[RepositorySeen]:
    """What a command shows of a repository. Its output counts only if it ran in one folder."""
    if not _TELLING.search(command.line):
        return
    placed = [
        (call, folder) for call, folder in _with_folders(command) if _TELLING.match(call.program)
    ]
    for call, folder in placed if command.exit_code == 0 else ():
        if folder and call.program == "git":
            yield from _of_arguments(_operands(call), folder)
    folders = {folder for _, folder in placed}
    if len(folders) == 1 and (folder := folders.pop()):
        yield from _of_output([call for call, _ in placed], command.output, folder)


def folder_of_request(command: CommandEnded) -> Iterator[Path | None]:
    """The folder of each `gh pr` in a command, or None where it names another repository."""
    if "gh pr" in command.line:
        yield from (
            folder for call, folder in _with_folders(command) if call.line.startswith("gh pr")
        )


def _with_folders(command: CommandEnded) -> Iterator[tuple[Call, Path | None]]:
    """Each call with the folder whose repository it is about, if that is known."""
    folder: Path | None = command.folder
    for call in calls_of(command.line):
        words = call.arguments
        if call.program in ("cd", "pushd", "popd", "set-location"):
            step = words[-1] if words else "-"
            # A client may report the folder that the command left its shell in.
            has_arrived = folder == command.folder and folder.name == Path(step).name
            there = None if step.rstrip("/").endswith("..") else _resolve(folder, step)
            folder = folder if has_arrived and not local_path(Path(step)).is_absolute() else there
        elif call.program in ("git", "go", "make") and "-C" in words[:1]:
            yield call, _resolve(folder, "".join(words[1:2]))
        else:
            is_elsewhere = any(
                word.startswith(("-R", "--repo", "--git-dir", "https://", "git@", "github.com/"))
                for word in words
            )
            yield call, None if is_elsewhere and words[:1] != ("clone",) else folder


def _resolve(folder: Path | None, step: str) -> Path | None:
    if step in ("", "-") or re.search(r"[$`*]", step):
        return None
    if step.startswith("~/"):
        folder, step = folder and home_of(folder), step[2:]
    path = local_path((folder or Path()) / step)
    return Path(os.path.normpath(path)) if path.is_absolute() else None


def _operands(call: Call) -> list[str]:
    """A call's subcommand and arguments, without options."""
    pairs = zip(("", *call.arguments), call.arguments, strict=False)
    return [word for last, word in pairs if not word.startswith("-") and last not in _TAKE_A_VALUE]


def _of_arguments(operands: list[str], folder: Path) -> Iterator[RepositorySeen]:
    match operands:
        case ["worktree", "add" | "remove", path, *_] if worktree := _resolve(folder, path):
            yield RepositorySeen(folder=worktree, worktree_of=folder)
        case ["clone", url, *rest] if spellings(url):
            name = rest[0] if rest else url.rstrip("/").rpartition("/")[2].removesuffix(".git")
            if clone := folder if folder.name == name else _resolve(folder, name):
                yield RepositorySeen(folder=clone, origin=url)


def _of_output(calls: list[Call], output: str, folder: Path) -> Iterator[RepositorySeen]:
    git = [_operands(call) for call in calls if call.program == "git"]
    verbs = {verb for operands in git for verb in operands[:1]}
    if verbs & {"clone", "submodule", "subtree"}:
        return
    if len(origins := _origins(git, output)) == 1:
        yield RepositorySeen(folder=folder, origin=origins.pop())
    if ["worktree", "list"] in git:
        listed = [_resolve(None, one or other) for one, other in _LISTED_WORKTREE.findall(output)]
        for each in (folder, *listed) if listed and listed[0] else ():
            if each:
                yield RepositorySeen(folder=each, worktree_of=listed[0])
    if git and (commits := _COMMIT.findall(output)[:MOST_COMMITS]):
        yield RepositorySeen(folder=folder, commits=[" ".join(each) for each in commits])
    upstreams = {f"https://{module}" for module in _GO_PACKAGE.findall(output)}
    if any(call.program in ("gh", "glab") for call in calls):
        upstreams.update(_REQUEST.findall(output))
    if "remote" in verbs:
        upstreams.update(url for name, url in _LISTED_REMOTE.findall(output) if name == "upstream")
    if len(upstreams) == 1:
        yield RepositorySeen(folder=folder, upstream=upstreams.pop())


def _origins(git: list[list[str]], output: str) -> set[str]:
    """The URLs in the output of these calls of git that can only be those of `origin`."""
    urls = set[str]()
    transfers = [each for each in git if each[:1] in (["push"], ["fetch"], ["pull"])]
    if transfers and all(each[1:2] in ([], ["origin"]) for each in transfers):
        urls.update(_TRANSFER.findall(output))
    if ["remote", "get-url", "origin"] in git or ["config", "remote.origin.url"] in git:
        urls.update(line for line in output.splitlines() if _URL.fullmatch(line))
    if ["remote"] in git:
        urls.update(url for name, url in _LISTED_REMOTE.findall(output) if name == "origin")
    return urls
