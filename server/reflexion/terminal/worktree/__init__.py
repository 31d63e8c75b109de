"""What changed in a working tree between a failure and a pass. Nothing is written to the tree."""

import base64
import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from reflexion.terminal.worktree import git, names
from reflexion.terminal.worktree.diff import ChangedLine, changed_lines, short_diff
from reflexion.terminal.worktree.git import Unknown
from reflexion.terminal.worktree.listing import (
    ABSENT,
    LARGEST_FILE_BYTES,
    Listing,
    fingerprint,
    list_tree,
    modified_at,
    read,
)

Redact = Callable[[str], str]

SNAPSHOT_CHARS = 200_000
KEPT_TEXT_BYTES = 300_000
MOST_COMPARED_FILES = 200
MOST_READ_FILES, MOST_SHOWN_FILES = 12, 4
NOT_KNOWN = ""


@dataclass(frozen=True, slots=True)
class Changes:
    """Paths added, changed or deleted, from the root of the tree, and a short redacted diff."""

    files: list[str]
    diff: str
    lines: list[ChangedLine] = field(default_factory=list, compare=False, repr=False)
    """All that changed in the first few files, of which `diff` is an excerpt."""


class Rewrite(NamedTuple):
    """A file's text, which is empty where there is no file."""

    path: str
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class _Record:
    """A snapshot's content. Any path that is not in it was as in the commit `head`."""

    folder: str
    root: str
    head: str | None
    fingerprints: dict[str, str]
    texts: dict[str, str]
    inner: dict[str, str] = field(default_factory=dict)
    """The snapshot of each submodule that had changes of its own."""

    def pack(self) -> str:
        return base64.b64encode(zlib.compress(json.dumps(asdict(self)).encode())).decode()

    @classmethod
    def unpack(cls, packed: str) -> "_Record":
        try:
            return cls(**json.loads(zlib.decompress(base64.b64decode(packed))))
        except (ValueError, TypeError, zlib.error) as error:
            raise Unknown from error


@dataclass(frozen=True, slots=True)
class _Edit:
    path: str
    file: Path
    before: str | None
    """None if it is not known, or is not to be shown."""
    is_redacted: bool = False

    def rewrite(self, redact: Redact) -> Rewrite | None:
        folder, name = self.file.parent, self.file.name
        after = _text(read(folder, name)) if modified_at(folder, name) else ""
        if self.before is None or after is None:
            return None
        before = self.before if self.is_redacted else redact(self.before)
        return Rewrite(_displayed(self.path), before, redact(after))


def snapshot(folder: Path | str, *, redact: Redact) -> str:
    """An opaque record, of at most 200,000 characters, of the tree that holds this folder."""
    try:
        folder = Path(folder).resolve()
        tree = list_tree(folder)
        fingerprints = {path: fingerprint(tree.root, path) for path in tree.paths}
    except (Unknown, OSError):
        return NOT_KNOWN
    texts = _texts(tree.root, tree.paths, redact)
    nested = [path for path in tree.paths if git.is_root(tree.root / path)][:MOST_SHOWN_FILES]
    inner = {path: snapshot(tree.root / path, redact=redact) for path in nested}
    while True:
        record = _Record(str(folder), str(tree.root), tree.head, fingerprints, dict(texts), inner)
        packed = record.pack()
        if len(packed) <= SNAPSHOT_CHARS:
            return packed
        if not texts:
            return NOT_KNOWN
        texts = texts[: len(texts) // 2]


def changes(
    snapshot: str, *, redact: Redact, until: float | None = None, about: str = ""
) -> Changes | None:
    """What changed since the snapshot, or None if that cannot be known.

    Pass the Unix time at which a check started as `until`, and files that the check itself wrote
    are left out, whatever their names. The files that `about` names come first, and new ones, such
    as a build writes, come last.
    """
    try:
        edits = list(_edits(_Record.unpack(snapshot), about))
    except (Unknown, OSError):
        return None
    edits = [e for e in edits if until is None or modified_at(e.file.parent, e.file.name) <= until]
    edits.sort(key=lambda each: (not names.is_named(each.path, about), each.path))
    files = [_displayed(each.path) for each in edits]
    edits.sort(
        key=lambda e: (
            names.is_lock(e.path),
            not names.is_named(e.path, about),
            not e.before,
            names.is_test(e.path),
        )
    )
    rewritten = filter(None, (each.rewrite(redact) for each in edits))
    return changes_of(files, (list(changed_lines(*each)) for each in rewritten))


def rewrites(snapshot: str, *, redact: Redact) -> list[Rewrite]:
    """Each file that changed since the snapshot, as far as both its texts can be had."""
    try:
        edits = list(_edits(_Record.unpack(snapshot), ""))
    except (Unknown, OSError):
        return []
    return list(filter(None, (each.rewrite(redact) for each in edits)))


def changes_of(files: list[str], lines_of_each: Iterator[list[ChangedLine]]) -> Changes:
    """The changes to these files. Only the first few that have changed lines are read."""
    by_file = list(islice(filter(None, lines_of_each), MOST_READ_FILES))
    shown = short_diff([line for lines in by_file[:MOST_SHOWN_FILES] for line in lines])
    return Changes(files, shown, [line for lines in by_file for line in lines])


def _edits(record: _Record, about: str, prefix: str = "") -> Iterator[_Edit]:
    """The edits since a snapshot. For a submodule, they are those of the files within it."""
    tree = list_tree(Path(record.folder))
    for path, before in _changed(record, tree, about).items():
        if git.is_root(folder := tree.root / path):
            if packed := record.inner.get(path):
                inner = _Record.unpack(packed)
            elif commit := git.submodule_commit(tree.root, record.head, path):
                inner = _Record(str(folder), str(folder), commit, {}, {})
            else:
                yield _Edit(prefix + path, folder, None)
                continue
            yield from _edits(inner, about, f"{prefix}{path}/")
        else:
            known = None if tree.is_private(path) else before
            yield _Edit(prefix + path, tree.root / path, known, is_redacted=path in record.texts)


def _changed(record: _Record, tree: Listing, about: str) -> dict[str, str | None]:
    """Each changed path, with its earlier text where that is known."""
    if str(tree.root) != record.root:
        raise Unknown
    root = tree.root
    before = {
        path: "" if known == ABSENT else record.texts.get(path)
        for path, known in record.fingerprints.items()
        if fingerprint(root, path) != known
    }
    committed = git.committed_between(root, record.head, tree.head)
    committed = {path for path in committed if not names.is_artefact(path, tracked=True)}
    others = sorted((committed | set(tree.paths)) - record.fingerprints.keys())
    others.sort(key=lambda path: not names.is_named(path, about))
    compared = others[:MOST_COMPARED_FILES]
    held = git.contents(root, record.head, compared, LARGEST_FILE_BYTES) if record.head else {}
    for path in compared:
        if path not in held:
            if fingerprint(root, path) != ABSENT:
                before[path] = ""
        # Equal content is a change only if git says so with no commit between: then it is the mode.
        elif held[path] is None or held[path] != read(root, path) or path not in committed:
            before[path] = _text(held[path])
    return before | dict.fromkeys(others[MOST_COMPARED_FILES:])


def _texts(root: Path, paths: list[str], redact: Redact) -> list[tuple[str, str]]:
    """As much text as fits, newest first: a file that was just edited is likely to be again."""
    texts, room = [], KEPT_TEXT_BYTES
    for path in sorted(paths, key=lambda path: -modified_at(root, path)):
        if (text := _text(read(root, path, min(room, LARGEST_FILE_BYTES)))) is not None:
            texts.append((path, redact(text)))
            room -= len(text)
    return texts


def _text(content: bytes | None) -> str | None:
    return None if content is None or b"\0" in content else content.decode(errors="replace")


def _displayed(path: str) -> str:
    """A name that is not UTF-8 holds lone surrogates, which no database accepts."""
    return path.encode(errors="replace").decode()
