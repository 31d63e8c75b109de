"""The edits that a log tells of. In a replay they stand for the working tree, which is not read."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from reflexion.service.base.arguments import without_own_output
from reflexion.service.sessions.events import CommandEnded, Hunk, Logged
from reflexion.terminal.commands.writes import writes_of
from reflexion.terminal.sources import Ran, Sources
from reflexion.terminal.worktree import Changes, changes_of, names
from reflexion.terminal.worktree.diff import ChangedLine, changed_lines
from reflexion.terminal.worktree.listing import LARGEST_FILE_BYTES
from reflexion.terminal.worktree.privacy import Privacy

UNATTENDED = timedelta(minutes=2)
"""In a longer time a person may have changed something, which no log would show."""
MOST_ENTRIES, MOST_HUNKS = 500, 50
"""The last so many between two runs are read, and of one file the last so many are compared."""

_PREFIX = "log "


class _Entry(NamedTuple):
    at: datetime
    folder: Path
    edit: tuple[str, Sequence[Hunk]] | str
    """A file's name with its hunks, or a command line, which is read only if that is needed."""


class Journal:
    def __init__(self, log: Sequence[Logged] = ()) -> None:
        """`log` is the whole conversation, since a file is often committed long after its edit."""
        self.entries: list[_Entry] = []
        ended = (each.event for each in log if isinstance(each.event, CommandEnded))
        self.privacy = Privacy(Sources(Ran(e.line, e.output, e.folder) for e in ended).holds)

    def edited(self, at: datetime, file: Path, hunks: Sequence[Hunk]) -> None:
        self.entries.append(_Entry(at, file.parent, (file.name, hunks)))

    def ran(self, at: datetime, folder: Path, line: str) -> None:
        self.entries.append(_Entry(at, folder, line))

    def tree(self, root: Path, at: datetime, *, began_at: datetime | None) -> "LoggedTree":
        """The tree after the last noted command. `began_at` is for one in the background."""
        return LoggedTree(self.entries, len(self.entries), root, at, began_at, self.privacy)


@dataclass(frozen=True)
class LoggedTree:
    entries: Sequence[_Entry]
    length: int
    root: Path
    at: datetime
    began_at: datetime | None
    privacy: Privacy

    def snapshot(self, folder: Path, **_: object) -> str:
        """A time, which still holds when the log has grown and is read again."""
        return _PREFIX + self.at.isoformat()

    def changes(
        self,
        snapshot: str,
        *,
        redact: Callable[[str], str],
        until: float | None = None,
        about: str = "",
    ) -> Changes | None:
        if not snapshot.startswith(_PREFIX):  # A hook saw the failure.
            return None
        since = datetime.fromisoformat(snapshot.removeprefix(_PREFIX))
        # A call can wait its turn behind edits, so only its place in the log says what preceded it.
        entries = self.entries[: self.length - (until is not None)]
        last = self.began_at or self.at
        files = self._hunks([each for each in entries if each.at <= last], since)
        if not files and self.at - since > UNATTENDED:
            return None
        listed = sorted(files, key=lambda path: (not names.is_named(path, about), path))
        ranked = sorted(
            listed, key=lambda p: (names.is_lock(p), not names.is_named(p, about), names.is_test(p))
        )
        folder = self.entries[self.length - 1].folder
        shown = (
            path
            for path in ranked
            if files[path]
            and not names.is_artefact(path, tracked=False)
            and not self.privacy.is_private(folder, str(self.root / path))
        )
        read = (_net_lines(path, files[path], redact) for path in shown)
        return changes_of(listed, read)

    def _hunks(self, entries: Sequence[_Entry], since: datetime) -> dict[str, list[Hunk]]:
        files = defaultdict[str, list[Hunk]](list)
        first = next((n for n, each in enumerate(entries) if each.at > since), len(entries))
        for number in range(max(first, len(entries) - MOST_ENTRIES), len(entries)):
            entry = entries[number]
            for name, hunks in _edits(entry, entries[max(0, number - MOST_ENTRIES) : number]):
                file = Path(os.path.normpath(entry.folder / name))
                if self.root in file.parents:
                    path = file.relative_to(self.root).as_posix()
                    if not names.is_artefact(path, tracked=True):
                        files[path] += hunks
        return files


def _edits(entry: _Entry, earlier: Sequence[_Entry]) -> Iterator[tuple[str, Sequence[Hunk]]]:
    if not isinstance(entry.edit, str):
        yield entry.edit
        return
    for write in writes_of(entry.edit):
        before = (
            _last_written(write.path, entry.folder, earlier) if write.is_whole else write.before
        )
        yield write.path, [Hunk(before, write.after)] if write.after else []


def _last_written(path: str, folder: Path, earlier: Sequence[_Entry]) -> str:
    """Agents write a whole script again to change one line of it."""
    for entry in reversed(earlier):
        line = entry.edit if isinstance(entry.edit, str) and entry.folder == folder else ""
        writes = writes_of(line) if path in line else ()
        if texts := [each.after for each in writes if each.is_whole and each.path == path]:
            return texts[-1]
    return ""


def _net_lines(path: str, hunks: Sequence[Hunk], redact: Callable[[str], str]) -> list[ChangedLine]:
    """The lines that these hunks changed, without what a later edit took back."""
    lines = [
        line._replace(at=line.at + hunk.line - 1)
        for hunk in hunks[-MOST_HUNKS:]
        if max(len(hunk.before), len(hunk.after)) <= LARGEST_FILE_BYTES
        for line in changed_lines(path, *(redact(without_own_output(text)) for text in hunk[:2]))
    ]
    counts = Counter(line.text for line in lines)
    undone = Counter({t: counts[{"+": "-", "-": "+"}[t[0]] + t[1:]] for t in counts})
    left = []
    for line in lines:
        undone[line.text] -= 1
        if undone[line.text] < 0:
            left.append(line)
    return left
