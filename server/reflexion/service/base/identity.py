"""Which project a folder belongs to, so that worktrees, teammates and CI all agree.

Only git's own files are believed: nothing that can be committed names a project.
"""

import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from reflexion.service.base.gitconfig import configuration, entries, rewritten, text_of
from reflexion.text.clean import storable
from reflexion.text.redact import redact
from reflexion.text.regex import regex

MAX_LOCAL_ORIGINS = 4
MOST_BELOW, MOST_ENTRIES, DEEPEST = 100, 1000, 3

_REMOTE = regex(
    r"(?:(?:[a-z][a-z0-9+.-]*://)(?:.*@)?(?P<host>[^/:@]+)(?::(?P<port>\d*))?/"  # https://me@host:22/x
    r"|(?:[^/@]*@)?(?P<scp_host>[^/:\\]{2,}):(?!//))(?P<path>.+)",  # git@host:path
    re.IGNORECASE | re.DOTALL,
)
_OTHER_HOST = regex(r"^(?:(?:alt)?ssh|www)\.(?=(?:github\.com|gitlab\.com|bitbucket\.org)/)")
AZURE_PATTERNS = (
    r"(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com/v3/([^/]+)/([^/]+)/([^/]+)",
    r"dev\.azure\.com/([^/]+)/(?:([^/]+)/)?_git/([^/]+)",
    r"([^/]+)\.visualstudio\.com/(?:defaultcollection/)?(?:([^/]+)/)?_git/([^/]+)",
)
"""Each gives the organisation, the project unless it has the repository's name, and that name."""
_BITBUCKET_SERVER_SSH_PORT = "7999"


class Place(NamedTuple):
    """What the files say of a project. The store may know it by another name."""

    name: str
    root: Path | None = None
    former: tuple[str, ...] = ()
    """Names that it may have had, and that can mean nothing else."""
    related: tuple[str, ...] = ()
    """Projects in their own right, whose lessons hold here too."""
    checkouts: tuple[Path, ...] = ()
    """Those whose settings hold: this one, its main worktree, and what it is a submodule of."""
    submodules: tuple[Path, ...] = ()
    """Those that lie between the folder and the root, innermost first."""

    @property
    def is_plain_folder(self) -> bool:
        return self.root is not None and not self.checkouts


def identify(folder: Path) -> Place | None:
    """The project that a folder belongs to, or None in a home folder or at the root."""
    folder, home = _real(folder), _real_home(os.path.expanduser("~"))
    if folder in (home, Path(folder.anchor)):
        return None
    found = _checkouts_around(folder, home)
    if not (inner := next(found, None)):
        return Place(storable(str(folder)), folder)
    place = _of_checkout(*inner)
    for outer in found:
        if not _is_submodule(*inner, *outer):
            break
        submodule, inner, holder = inner[0], outer, _of_checkout(*outer)
        related = (*holder.related, place.name, *place.former, *place.related)
        place = holder._replace(
            related=related,
            checkouts=(*place.checkouts, *holder.checkouts),
            submodules=(*place.submodules, submodule),
        )
    return place


def project_named(
    text: str, cwd: Path, find: Callable[[Path], Place | None] = identify
) -> Place | None:
    """The project that a caller means by a name, a clone URL or a path."""
    text = text.strip()
    if text.startswith((".", "~")) or Path(text).is_absolute():
        try:
            folder = cwd / Path(text).expanduser()
            place = find(folder)
            is_remembered = place and place.checkouts[:1] == (_real(folder),)
            if is_remembered or folder.is_dir():
                return place
        except (OSError, RuntimeError, ValueError):
            pass  # No such folder can exist, so this is a name.
    return by_name(text)


def by_name(text: str) -> Place:
    """The project that a caller means by a name or a clone URL. No file is looked at."""
    text = text.strip()
    is_url = "://" in text or re.match(r"[\w.-]+@[\w.-]+:", text)
    name, *former = (is_url and spellings(text)) or [redact(text)]
    return Place(name, former=tuple(former))


def repositories_below(folder: Path) -> list[str]:
    """The names of the repositories below a folder, nearest first, within a bounded search."""
    names: list[str] = []
    waiting, left = deque([(folder, 1)]), MOST_ENTRIES
    while waiting and left:
        parent, depth = waiting.popleft()
        with suppress(OSError), os.scandir(parent) as listing:
            for entry in islice(listing, left):
                left -= 1
                if entry.name.startswith(".") or not entry.is_dir(follow_symlinks=False):
                    continue
                if git := _git_folder(child := Path(entry)):
                    place = _of_checkout(child, git)
                    names += [place.name, *place.former]
                    left -= min(left, MOST_ENTRIES // MOST_BELOW)
                elif depth < DEEPEST:
                    waiting.append((child, depth + 1))
                if not left:
                    break
    return names


def remotes_of(root: Path) -> list[str]:
    """The names of a checkout's `origin` and `upstream`."""
    config = entries(git / "config") if (git := _git_folder(root)) else ()
    urls = (e[3] for e in config if e[0::2] == ("remote", "url") and e[1] in ("origin", "upstream"))
    return [name for url in urls for name in spellings(storable(url))[:1]]


def worktrees_of(root: Path) -> list[Path]:
    """The linked worktrees of a repository. A deleted one stays listed until git prunes it."""
    links = git.glob("worktrees/*/gitdir") if (git := _git_folder(root)) else ()
    return [_real(link.parent / to).parent for link in links if (to := _first_line(link))]


def is_newer(name: str, moment: datetime) -> bool:
    """Whether the name is a path whose folder was made after this moment, and so is another."""
    if not (folder := Path(name)).is_absolute():
        return False
    git = folder / ".git"
    is_clone = "\tclone: " in _first_line(git / "logs" / "HEAD")
    # A folder may have been a project before `git init`, but not before `git clone` filled it.
    times = [] if is_clone else [_made_at(folder)]
    with suppress(OSError):
        times.append((git / "description").stat().st_mtime)
    return bool(times) and datetime.fromtimestamp(max(min(times), 0), UTC) > moment


def _made_at(folder: Path) -> float:
    """When a folder was created, or 0 where the file system does not say."""
    if sys.platform == "linux":  # Python has no `statx` before 3.15.
        import ctypes
        import struct

        birth, answer = 0x800, ctypes.create_string_buffer(256)
        if statx := getattr(ctypes.CDLL(None), "statx", None):
            statx(0, os.fsencode(folder), 0, birth, answer)
        told, seconds, nanoseconds = struct.unpack_from("I76xqI", answer)
        return float(seconds + nanoseconds / 1e9) if told & birth else 0
    else:  # noqa: RET505 (mypy skips only a branch)
        try:
            return getattr(folder.stat(), "st_birthtime", 0)
        except (OSError, ValueError):
            return 0


def _checkouts_around(folder: Path, home: Path) -> Iterator[tuple[Path, Path]]:
    """The checkouts that hold a folder, each with its git folder, innermost first."""
    root, below = str(folder), ""
    while root not in (below, str(home)):  # A home's repository of dotfiles owns no project.
        if git := _git_folder(root):
            yield Path(root), git
        root, below = os.path.dirname(root), root


def _git_folder(root: Path | str) -> Path | None:
    """The `.git` folder that a checkout and all its linked worktrees share."""
    if not os.path.lexists(git := f"{root}/.git"):
        return None
    if link := _first_line(git):
        git = os.path.join(root, link.removeprefix("gitdir:").strip())
    if common := _first_line(f"{git}/commondir"):
        git = os.path.join(git, common)
    elif link and Path(git).parent.name == "worktrees" and not _first_line(f"{git}/HEAD"):
        git = str(Path(git).parent.parent)  # The worktree was pruned.
    return _real(git) if _first_line(f"{git}/HEAD") else None


def _is_submodule(root: Path, git: Path, outer: Path, outer_git: Path) -> bool:
    """Whether a checkout is a submodule of the outer one. `.gitmodules` alone is not believed."""
    if git.is_relative_to(outer_git):
        return "modules" in git.relative_to(outer_git).parts
    path = root.relative_to(outer).as_posix()
    listed = {name for _, name, *said in entries(outer / ".gitmodules") if said == ["path", path]}
    return any(e[0] == "submodule" and e[1] in listed for e in entries(outer_git / "config"))


def _of_checkout(root: Path, git: Path, hops: int = 0) -> Place:
    main = git.parent if git.name == ".git" else git
    path, checkouts = storable(str(main)), tuple(dict.fromkeys((root, main)))
    config = configuration(git, checkouts)
    urls = [e[3] for e in config if e[:3] == ("remote", "origin", "url") and e[3]]
    if not urls:
        return Place(path, root, checkouts=checkouts)

    def names_of(url: str) -> list[str]:
        if names := spellings(storable(url)):
            return names
        local = _real(git.parent / url.removeprefix("file://"))
        return [storable(str(local.parent if local.name == ".git" else local))]

    url = rewritten(urls[0], config)
    names, written, related = names_of(url), names_of(urls[0]), names_of(urls[-1])
    if not is_shorthand(written[0]) and is_shorthand(names[0]):
        names = written  # It is sent through an SSH alias or a local mirror, which others lack.
    elif not spellings(url):  # A local clone belongs to its source, whatever that is called.
        source = Path(names[0])
        if hops < MAX_LOCAL_ORIGINS and (theirs := _git_folder(source)):
            found = _of_checkout(source, theirs, hops + 1)
            names = [found.name, *found.former, *names]
    # What others may call a project of theirs, such as a mirror's URL, is read but never taken.
    (names if is_shorthand(written[0]) else related).extend(written)
    name, *former = dict.fromkeys([*names, path])
    others = [each for each in dict.fromkeys(related) if each not in (name, *former)]
    return Place(name, root, tuple(former), tuple(others), checkouts)


def _first_line(file: Path | str) -> str:
    return text_of(file, 5000).partition("\n")[0].strip()


def _real(path: Path | str) -> Path:
    """The path without links. Unlike `resolve`, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


_real_home = cache(_real)


def spellings(url: str) -> list[str]:
    """A URL's project name, such as `github.com/acme/api`, then its host and path if they differ.

    The list is empty for what is no URL. No name holds credentials.
    """
    if not (remote := _REMOTE.fullmatch(url)):
        return []
    host = (remote["host"] or remote["scp_host"]).lower()
    path = remote["path"].partition("?")[0].strip("/").removesuffix(".git").lower()
    prefix = "scm/" if remote["port"] == _BITBUCKET_SERVER_SSH_PORT else ""
    return list(dict.fromkeys([usual_name(f"{host}/{prefix}{path}"), f"{host}/{path}"]))


def usual_name(name: str) -> str:
    """The one name for the several hosts and paths by which a service offers a repository."""
    for pattern in AZURE_PATTERNS:
        if found := re.fullmatch(pattern, name.replace(" ", "%20")):
            organisation, project, repository = found.groups()
            return f"dev.azure.com/{organisation}/{project or repository}/_git/{repository}"
    return _OTHER_HOST.sub("", name)


def is_shorthand(name: str) -> bool:
    """Whether its host, such as `gh` or `work`, means something only on this machine."""
    return "." not in name.partition("/")[0]
