"""Record a working tree, and later say how it differs from the record."""

import base64
import json
import time
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from reflexion.terminal.worktree import git, names
from reflexion.terminal.worktree.diff import short_diff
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
MOST_SHOWN_FILES = 4
NOT_KNOWN = ""


@dataclass(frozen=True, slots=True)
class Changes:
    """Paths added, changed or deleted, from the root of the tree, and a short redacted diff."""

    files: list[str]
    diff: str


@dataclass(frozen=True, slots=True)
class _Record:
    """Only what git could not bring back: any path that is not here was as in `head`."""

    folder: str
    root: str
    head: str | None
    fingerprints: dict[str, str]
    texts: dict[str, str]

    def pack(self) -> str:
        return base64.b64encode(zlib.compress(json.dumps(asdict(self)).encode())).decode()

    @classmethod
    def unpack(cls, packed: str) -> "_Record":
        try:
            return cls(**json.loads(zlib.decompress(base64.b64decode(packed))))
        except (ValueError, TypeError, zlib.error) as error:
            raise Unknown from error


def snapshot(folder: Path | str, *, redact: Redact) -> str:
    """An opaque record, of at most 200,000 characters, of the tree that holds this folder."""
    try:
        folder = Path(folder).resolve()
        tree = list_tree(folder)
        fingerprints = {path: fingerprint(tree.root, path) for path in tree.paths}
    except (Unknown, OSError):
        return NOT_KNOWN
    texts = _texts(tree.root, tree.paths, redact)
    while True:
        packed = _Record(str(folder), str(tree.root), tree.head, fingerprints, dict(texts)).pack()
        if len(packed) <= SNAPSHOT_CHARS:
            return packed
        if not texts:
            return NOT_KNOWN
        texts = texts[: len(texts) // 2]


def changes(snapshot: str, *, redact: Redact, until: float | None = None) -> Changes | None:
    """What changed since the snapshot, or None if that cannot be known.

    Pass the Unix time at which a check started as `until`, and files that the check itself wrote
    are left out, whatever their names.
    """
    try:
        record = _Record.unpack(snapshot)
        tree = list_tree(Path(record.folder))
        before = _changed(record, tree)
    except (Unknown, OSError):
        return None
    root = tree.root
    files = sorted(path for path in before if until is None or modified_at(root, path) <= until)
    edits: dict[str, tuple[str, str]] = {}
    for path in sorted(files, key=lambda path: (names.is_lock(path), names.is_test(path))):
        if len(edits) == MOST_SHOWN_FILES:
            break
        after = _text(read(root, path)) if modified_at(root, path) else ""
        if (old := before[path]) is not None and after is not None and not tree.is_private(path):
            edits[_displayed(path)] = (old if path in record.texts else redact(old), redact(after))
    return Changes([_displayed(path) for path in files], short_diff(edits))


def recently_changed_tests(folder: Path | str, within_s: float) -> bool:
    """Whether a test file was just added or edited, and is not yet committed."""
    try:
        tree = list_tree(Path(folder).resolve())
    except (Unknown, OSError):
        return False
    since = time.time() - within_s
    return any(names.is_test(path) and modified_at(tree.root, path) >= since for path in tree.paths)


def _changed(record: _Record, tree: Listing) -> dict[str, str | None]:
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
