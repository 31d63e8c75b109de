"""Why hooks failed. It is a file, since the store may be the very thing that is broken."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

MAX_BYTES = 64_000
MAX_LINE_CHARS = 500


def log_file() -> Path:
    return platformdirs.user_log_path("reflexion", appauthor=False) / "hooks.log"


def record(cause: str) -> None:
    """Add a line, which must hold no secret. A full file replaces the one before it."""
    when = datetime.now(UTC).isoformat(timespec="seconds")
    with suppress(OSError, RuntimeError):  # With no home, or a full disk, there is nobody to tell.
        file = log_file()
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if file.exists() and file.stat().st_size > MAX_BYTES:
            file.replace(file.with_suffix(".log.1"))
        file.touch(mode=0o600)
        with file.open("a", encoding="utf-8", errors="replace") as stream:
            stream.write(f"{when} {' '.join(cause.split())[:MAX_LINE_CHARS]}\n")


def last_error() -> tuple[datetime, str] | None:
    try:
        lines = log_file().read_text(encoding="utf-8", errors="replace").splitlines()
        when, _, cause = lines[-1].partition(" ")
        return datetime.fromisoformat(when), cause
    except (OSError, IndexError, ValueError):
        return None
