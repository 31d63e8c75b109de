"""Reads the files that people save, and changes one so that a crash leaves it old or new."""

import codecs
import errno
import glob
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from reflexion.service.base.arguments import MAX_TEXT_BYTES
from reflexion_store import InvalidInput, ReflexionError

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
"""PowerShell 5's `>` writes UTF-16, and older Windows programs write Windows-1252."""
ABANDONED_AFTER_S = 600

_OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_ROOM = "Free some disk space, then try again."
_UNWRITABLE = "Check the path, and that the file and its folder are writable for you."
_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def decode(data: bytes, name: str) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    from charset_normalizer import from_bytes

    readings = from_bytes(data, cp_isolation=ENCODINGS, preemptive_behaviour=False)
    # The library ranks a log that is full of `✓` higher as Windows-1252, which garbles it.
    found = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if found is None:
        raise InvalidInput(f"{name} is damaged, or in an unknown encoding. Save it as UTF-8.")
    return str(found), found.encoding


def read_text(stream: BinaryIO, name: str) -> str:
    """Reads no further than the limit on a text, so an endless stream is refused too."""
    data = stream.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise InvalidInput(f"{name} is over the limit of 2 MB. Give the part that matters.")
    return decode(data, name)[0]


def read_document(file: Path) -> str:
    try:
        with file.expanduser().open("rb") as stream:
            text = read_text(stream, str(file))
    except OSError as error:
        raise InvalidInput(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(file: Path, *, remedy: str) -> object:
    try:
        return json.loads(read_document(file))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{file} is not valid JSON ({error}). {remedy}") from None


def read_object(file: Path, *, remedy: str) -> dict[str, object]:
    found = read_json(file, remedy=remedy)
    if not isinstance(found, dict):
        raise InvalidInput(f"{file} does not hold a JSON object. {remedy}")
    return found


@contextmanager
def atomic_write(file: Path, *, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A symlink stays a symlink, and a file that exists keeps its permissions."""
    target = file.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(target)
        draft.touch(mode=mode, exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        advice = _NO_ROOM if error.errno in _OUT_OF_ROOM else _UNWRITABLE
        reason = f"Cannot write {file}: {error.strerror}. It is unchanged."
        raise ReflexionError(f"{reason} {advice}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _remove_abandoned_drafts(target: Path) -> None:
    """A killed process leaves its draft, which may hold text that has been forgotten since."""
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.tmp"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > ABANDONED_AFTER_S:
                draft.unlink()


def replace_section(file: Path, text: str, *, begin: str, end: str) -> bool:
    """Put `text` between the markers, or at the end with them. Returns whether the file changed.

    Every byte outside the markers stays, whatever the file's encoding and line endings.
    """
    try:
        before = file.read_bytes() if file.exists() else b""
        encoding = _MARKS.get(before[:2], "utf-8")
        errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
        old = before.decode(encoding, errors)
    except (OSError, UnicodeError) as error:
        raise ReflexionError(f"Cannot read {file}: {error}. Name a Markdown file.") from error

    newline = "\r\n" if "\r\n" in old else "\n"
    section = f"{begin}\n{text}\n{end}".replace("\n", newline)
    pattern = rf"(?m)^[\ufeff \t]*+({re.escape(begin)}|{re.escape(end)})[ \t]*+\r?$"
    markers = list(re.finditer(pattern, old))
    if not markers:
        gap = "" if not old.strip("\ufeff") else newline if old.endswith("\n") else newline * 2
        new = f"{old}{gap}{section}{newline}"
    elif [marker[1] for marker in markers] == [begin, end]:
        new = old[: markers[0].start(1)] + section + old[markers[1].end(1) :]
    else:
        lines = ", ".join(str(old.count("\n", 0, marker.start()) + 1) for marker in markers[:10])
        raise ReflexionError(
            f"{file} has markers out of order (line {lines}), and is unchanged. "
            f"Leave one {begin} followed by one {end}, or neither."
        )
    if new != old:
        with atomic_write(file) as stream:
            stream.write(new.encode(encoding, errors))
    return new != old
