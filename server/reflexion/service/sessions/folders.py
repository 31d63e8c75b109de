"""Which repository each folder of the logs belonged to, though most worktrees are gone by now.

Folders are joined into groups, by the surest evidence first. Groups that are known to be two
repositories are never joined, and a folder's name alone joins nothing.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, islice
from pathlib import Path
from typing import NamedTuple

from reflexion.service.base.identity import identify, remotes_of, spellings, worktrees_of
from reflexion.service.sessions.clues import clues_in, folder_of_request, home_of, local_path
from reflexion.service.sessions.events import (
    CommandEnded,
    RepositorySeen,
    RequestOpened,
    SessionEvent,
)
from reflexion.text.regex import regex

MOST_NEIGHBOURS = 200

_LAYOUT = regex(
    r"(?s)(?P<before>.*)/(?P<container>(?:\.[\w-]++/)?[^/]*worktrees?|\.(?:conductor|trees|wt)"
    r"|conductor/workspaces)/(?P<first>[^/]++)(?P<rest>/.++)?"
)
"""Where tools keep worktrees: `app/.claude/worktrees/x`, `app.worktrees/x`, `worktrees/app/x`."""
_CONTAINER_ENDING = regex(r"[._-]{1,9}+worktrees?$")
_HOLDS_PROJECTS = regex(
    r"(?i)code|src|source|dev|git|github|work|workspaces?|projects?|repos(?:itories)?"
    r"|developer|development|documents|desktop|downloads|te?mp|users|home|[a-z]?"
)
_ON_A_DRIVE = regex(r"/([a-z])/(.*)")


class Filing(NamedTuple):
    project: str
    """Its name, or the path of a checkout that is still there."""
    root: Path
    """The checkout that the folder was in."""


@dataclass(eq=False)
class _Group:
    """Folders that are known to be of one repository."""

    label: str
    """Its main folder, or its origin."""
    origins: set[str] = field(default_factory=set)
    upstreams: Counter[str] = field(default_factory=Counter)
    """Where its pull requests went. That is its origin, its later name or what it is a fork of."""
    on_disk: Path | None = None
    joined: "_Group | None" = None

    def merged(self) -> "_Group":
        group = self
        while group.joined:
            group = group.joined
        return group

    def may_be_same_as(self, other: "_Group", *, is_sure: bool = False) -> bool:
        if self.on_disk and other.on_disk:
            return False
        if self.origins & set(other.upstreams) or other.origins & set(self.upstreams):
            return True
        if self.origins and other.origins:
            return is_sure and not _last_parts(self.origins).isdisjoint(_last_parts(other.origins))
        ours, theirs = (_last_parts([*each.origins, *each.upstreams]) for each in (self, other))
        return is_sure or not (ours and theirs and ours.isdisjoint(theirs))

    def absorb(self, other: "_Group") -> None:
        if other.origins and (not self.origins or other.label in self.upstreams):
            self.label = other.label
        self.origins |= other.origins
        self.upstreams += other.upstreams
        self.on_disk, other.joined = self.on_disk or other.on_disk, self


class Folders:
    """Give it the events of all logs, then `settle` it, and then ask where a folder belongs."""

    def __init__(self) -> None:
        self._paths: dict[str, Path] = {}
        self._drives: set[str] = set()
        self._starts: set[str] = set()
        self._clues: list[tuple[str, RepositorySeen]] = []
        self._groups: dict[str, _Group] = {}
        """By the key of a folder, or by an origin."""
        self._origins: dict[tuple[str, str], str] = {}
        """By conversation and folder, since one path can hold different repositories in turn."""
        self._checkouts: set[str] = set()
        self._worktrees: set[str] = set()
        self._branches = defaultdict[str, set[str]](set)
        self._holders: dict[str, str] = {}
        """For a subfolder, the folder that it is a part of."""

    def note(self, conversation: str, events: Iterable[SessionEvent]) -> None:
        start, asked_in, linked = None, list[Path | None](), set[str]()
        for event in events:
            clues: Iterable[RepositorySeen] = ()
            match event:
                case RepositorySeen():
                    clues = [event]
                case RequestOpened(url=url):  # Its row does not say where `gh` ran.
                    folder = asked_in[-1] if asked_in else event.folder
                    if folder and url not in linked:
                        clues = [RepositorySeen(folder=folder, upstream=url.partition("/pull/")[0])]
                    linked.add(url)
                case _ if not start:
                    self._starts.add(start := self.add(event.folder))
                case CommandEnded():
                    command = replace(event, folder=self._paths[self.add(event.folder)])
                    asked_in += folder_of_request(command)
                    clues = clues_in(command)
            self._clues += ((conversation, clue) for clue in clues)

    def add(self, folder: Path) -> str:
        local = local_path(folder)
        self._paths.setdefault(key := _key(local), local)
        if local != folder:
            self._drives.add(key[:3])
        return key

    def has(self, folder: Path) -> bool:
        return _key(local_path(folder)) in self._paths

    def are_all_there(self) -> bool:
        return all(map(is_there, self._paths.values()))

    def settle(self, cwd: Path) -> None:
        pairs = [
            (self.add(clue.worktree_of), self.add(clue.folder))
            for _, clue in self._clues
            if clue.worktree_of
        ]
        self._worktrees = {worktree for main, worktree in pairs if main != worktree}
        commits = self._read_clues()
        for main, worktree in (*self._read_disk(cwd), *pairs):
            self._checkouts |= {main, worktree}
            self._join([main, worktree], is_sure=True)
        self._join_by_layout()
        self._join_subfolders()
        for keys in commits:
            self._join(keys)
        self._join_by_upstream()

    def filing(self, folder: Path, *, conversation: str = "") -> Filing | None:
        """The project of a folder that is gone. None if it is still there, or unknown."""
        folder = local_path(folder)
        known = (each for each in (folder, *folder.parents) if _key(each) in self._paths)
        if not (root := next(known, None)) or self._is_there(root):
            return None
        keys = [_key(root)]
        while keys[-1] in self._holders:
            keys.append(self._holders[keys[-1]])
        origin = next(filter(None, (self._origins.get((conversation, k)) for k in keys)), None)
        group = self._group(origin or keys[0])
        root = next(each for each in (root, *root.parents) if _key(each) == keys[-1])
        if group.on_disk or group.origins:
            return Filing(str(group.on_disk or group.label), root)
        if group.label == keys[0] and keys[0] not in self._starts | self._checkouts:
            return None
        return Filing(self._name_of(self._paths[group.label]), root)

    def _read_clues(self) -> Iterable[list[str]]:
        """Returns the folders that showed each commit."""
        origins = defaultdict[str, Counter[str]](Counter)
        for conversation, clue in self._clues:
            key = self.add(clue.folder)
            if clue.branch:
                self._branches[key].add(clue.branch)
            if clue.branch or clue.origin or clue.commits:
                self._checkouts.add(key)
            for name in () if self._is_there(self._paths[key]) else spellings(clue.origin)[:1]:
                self._groups.setdefault(name, _Group(name, {name}))
                self._origins[conversation, key] = name
                origins[key][name] += 1
        for key, names in origins.items():
            if len(_last_parts(names)) == 1:
                self._join([names.most_common(1)[0][0], key])
        commits = defaultdict[str, list[str]](list)
        for conversation, clue in self._clues:
            key = self.add(clue.folder)
            key = self._origins.get((conversation, key), key)
            self._group(key).upstreams.update(spellings(clue.upstream)[:1])
            for commit in clue.commits:
                commits[commit].append(key)
        return commits.values()

    def _read_disk(self, cwd: Path) -> list[tuple[str, str]]:
        """Finds the checkouts around and beside the folders. Returns each with its worktrees."""
        gone = [path for path in self._paths.values() if not self._is_there(path)]
        nearby = {cwd, *self._paths.values(), *filter(None, map(_owner_by_layout, gone))}
        for parent in {cwd, *(path.parent for path in gone)}:
            with suppress(OSError, ValueError):
                nearby.update(islice(parent.iterdir(), MOST_NEIGHBOURS))
        pairs, places = [], {}
        for folder in sorted(nearby):
            with suppress(OSError, ValueError):
                if (place := identify(folder)) and place.checkouts and place.root:
                    places[place.root] = place
                    if self.has(folder) and os.path.isdir(folder):  # noqa: PTH112 (never raises)
                        pairs.append((self.add(place.root), self.add(folder)))
        for root, place in places.items():
            key, main = self.add(root), self.add(place.checkouts[-1])
            origins = set() if Path(place.name).is_absolute() else {place.name}
            name = place.name if origins else main
            group = self._groups.setdefault(name, _Group(name, origins)).merged()
            group.on_disk = group.on_disk or root
            group.upstreams.update(remotes_of(root))
            listed = [self.add(each) for each in worktrees_of(root)]
            self._worktrees.update(listed)
            pairs[:0] = [(name, each) for each in (key, main, *listed)]
        return pairs

    def _join_by_layout(self) -> None:
        containers = defaultdict[str, list[str]](list)
        for key, path in list(self._paths.items()):
            for branch in self._branches.get(key, ()):  # `app.fix-login`, beside `app`
                for ending in (branch.replace("/", "-"), branch.rpartition("/")[2]):
                    main = re.sub(rf"[._-]{{1,9}}{re.escape(ending)}$", "", key)
                    if main != key and main in self._checkouts:
                        self._join([main, key])
            if not (layout := _LAYOUT.fullmatch(path.as_posix())):
                continue
            owner = _owner_by_layout(path)
            is_private = re.search(r"^\.|(?:\.|__)worktrees$", layout["container"])
            if owner and (
                _key(owner) in self._checkouts or (is_private and _may_be_a_repository(owner))
            ):
                self._checkouts.add(self.add(owner))
                self._join([_key(owner), key])
                continue
            container = Path(layout["before"] or "/", layout["container"], layout["first"])
            if "." in layout["first"].strip(".") and (layout["rest"] or "").count("/") > 2:
                # The path goes on as in `github.com/acme/app/x`.
                container = container.joinpath(*layout["rest"].split("/")[1:3])
            containers[self.add(container)].append(key)
        for container_key, keys in containers.items():
            if len(keys) > 1 or container_key in self._starts:
                self._join([container_key, *keys])

    def _join_subfolders(self) -> None:
        children = defaultdict[str, list[str]](list)
        used = self._starts | self._checkouts
        for key, path in self._paths.items():
            if holder := next((k for k in map(_key, path.parents) if k in used), None):
                children[holder].append(key)
        for holder, keys in sorted(children.items()):
            if holder in self._checkouts or holder in self._holders:
                for key in keys:
                    self._join([holder, key])
            elif _may_be_a_repository(self._paths[holder]) and self._branches.keys().isdisjoint(
                keys
            ):
                self._join([holder, *keys])
            for key in keys:
                is_worktree = key in self._worktrees or _LAYOUT.fullmatch(key.removeprefix(holder))
                if self._group(key) is self._group(holder) and not is_worktree:
                    self._holders[key] = holder

    def _join_by_upstream(self) -> None:
        """A group with no origin goes where its pull requests went, or to the one fork of that."""
        groups = list(dict.fromkeys(each.merged() for each in self._groups.values()))
        named = [each for each in groups if each.origins]
        for group in groups:
            if group.upstreams and not (group.origins or group.on_disk):
                name = group.upstreams.most_common(1)[0][0]
                forks = [each for each in named if name in each.upstreams]
                is_forked = len(forks) == 1 and forks[0].may_be_same_as(group)
                meant = forks[0] if is_forked else _Group(name, {name})
                self._groups.setdefault(name, meant).merged().absorb(group)

    def _join(self, keys: Iterable[str], *, is_sure: bool = False) -> None:
        """Join these keys under the name of the first, unless two are different repositories.

        It `is_sure` where git itself has said so.
        """
        kept = (k for k in keys if is_sure or not self._is_plain_folder(k))
        groups = list(dict.fromkeys(map(self._group, kept)))
        if all(
            one.may_be_same_as(other, is_sure=is_sure) for one, other in combinations(groups, 2)
        ):
            for other in groups[1:]:
                groups[0].absorb(other)

    def _name_of(self, folder: Path) -> str:
        """A folder's path as the system that it was on writes it."""
        if (drive := _ON_A_DRIVE.fullmatch(folder.as_posix())) and drive[0][:3] in self._drives:
            return f"{drive[1].upper()}:/{drive[2]}".replace("/", "\\")
        return str(folder)

    def _group(self, key: str) -> _Group:
        return self._groups.setdefault(key, _Group(key)).merged()

    def _is_plain_folder(self, key: str) -> bool:
        """Whether it is still there and in no repository, which makes it a project of its own."""
        path = self._paths.get(key)
        return bool(path and key in self._starts and self._is_there(path) and not _has_git(path))

    def _is_there(self, folder: Path) -> bool:
        return is_there(folder) and (_key(folder) not in self._worktrees or _has_git(folder))


def is_there(folder: Path) -> bool:
    """Whether a folder still exists. A removed worktree that left ignored files does not."""
    is_in_container = _LAYOUT.fullmatch(folder.as_posix())
    return os.path.isdir(folder) and (not is_in_container or _has_git(folder))  # noqa: PTH112


def _last_parts(names: Iterable[str]) -> set[str]:
    """The last part of each name, which a fork or a move to another owner keeps."""
    return {name.rpartition("/")[2] for name in names}


def _has_git(folder: Path) -> bool:
    return bool((place := identify(folder)) and place.checkouts)


def _owner_by_layout(folder: Path) -> Path | None:
    """The repository's folder, which a container of worktrees lies in or is named after."""
    if not (layout := _LAYOUT.fullmatch(folder.as_posix())):
        return None
    owner, container = Path(layout["before"] or "/"), layout["container"]
    if container == "conductor/workspaces":
        return owner / "conductor" / "repos" / layout["first"]
    if owner.name.startswith(".") and container.startswith("worktree"):  # `.claude/worktrees`
        return owner.parent
    is_named = _CONTAINER_ENDING.search(container) and not container.startswith(".")
    return owner / _CONTAINER_ENDING.sub("", container) if is_named else owner


def _may_be_a_repository(folder: Path) -> bool:
    """Whether a folder of which nothing is known may have been a single repository."""
    is_common = _HOLDS_PROJECTS.fullmatch(folder.name) or folder == home_of(folder)
    return not (is_common or os.path.isdir(folder))  # noqa: PTH112 (it never raises)


def _key(folder: Path) -> str:
    """The key of a folder, which ignores case on Windows."""
    text = folder.as_posix()
    return text.lower() if os.name == "nt" or _ON_A_DRIVE.match(text) else text
