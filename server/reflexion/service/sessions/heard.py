"""What the person typed lately, against which a rule's quote is checked.

It is kept in owner-only files on this machine, redacted, for one day, and never in the store.
"""

import hashlib
import os
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from reflexion.service.base.files import atomic_write
from reflexion.service.base.settings import data_folder

KEPT_FOR_S = 86_400
CLAIMED_FOR_S = 600
MANY_FILES, SWEPT_EVERY_S = 50, 60
"""Every hook looks for old files. Among many that takes too long, so a server pauses between."""

_next_sweep: dict[Path, float] = {}


class Turn(NamedTuple):
    at: datetime
    text: str


def note_turn(conversation: str, turn: Turn) -> None:
    """Noting it again changes nothing."""
    if time.time() - (moment := turn.at.timestamp()) < KEPT_FOR_S:
        file = _write(f"{_name('turn', conversation)}-{moment:.3f}", turn.text)
        os.utime(file, (moment, moment))


def turns_of(conversation: str) -> list[Turn]:
    """Newest first."""
    forget_old()
    turns = []
    for file in _folder().glob(f"{_name('turn', conversation)}-*"):
        with suppress(OSError, ValueError):
            at = datetime.fromtimestamp(float(file.name.rpartition("-")[2]), UTC)
            turns.append(Turn(at, file.read_text(encoding="utf-8")))
    return sorted(turns, reverse=True)


def note_refusal(conversation: str) -> None:
    _write(_name("refusal", conversation), "")


def follows_refusal(conversation: str) -> bool:
    """True once after each refusal."""
    with suppress(OSError):
        (_folder() / _name("refusal", conversation)).unlink()
        return True
    return False


def note_quoting(conversation: str, quote: str) -> None:
    """A tool's call names no conversation, but the hook that comes before it does."""
    _write(_name("quote", quote), conversation)


def conversation_quoting(quote: str) -> str | None:
    with suppress(OSError):
        file = _folder() / _name("quote", quote)
        if time.time() - file.stat().st_mtime < CLAIMED_FOR_S:
            return file.read_text(encoding="utf-8")
    return None


def forget_old() -> None:
    with suppress(OSError, RuntimeError):
        if time.time() < _next_sweep.get(folder := _folder(), 0):
            return
        if len(files := list(folder.iterdir())) > MANY_FILES:
            _next_sweep[folder] = time.time() + SWEPT_EVERY_S
        for file in files:
            with suppress(OSError):
                if time.time() - file.stat().st_mtime > KEPT_FOR_S:
                    file.unlink()


def _folder() -> Path:
    return data_folder() / "heard"


def _name(kind: str, about: str) -> str:
    return f"{kind}-{hashlib.sha256(about.strip().encode()).hexdigest()[:24]}"


def _write(name: str, text: str) -> Path:
    for folder in (data_folder(), _folder()):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic_write(file := _folder() / name, mode=0o600) as stream:
        stream.write(text.encode())
    return file
