"""Reads what people write or pipe to us, however their editor or their shell encoded it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from reflexion.service.messages import MAX_TEXT_BYTES
from reflexion_store import InvalidInput


def read_text(stream: BinaryIO, name: str) -> str:
    """Reads no further than the limit on a text, so an endless stream is refused too."""
    data = stream.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise InvalidInput(f"{name} is over the limit of 2 MB. Give the part that matters.")
    if not (encoding := json.detect_encoding(data)).startswith("utf-8"):
        with suppress(UnicodeDecodeError):  # UTF-16 is what PowerShell 5's `>` writes.
            return data.decode(encoding)
    # Where no byte above ASCII is part of a UTF-8 character, an older Windows program wrote it.
    is_utf8 = not data.decode("utf-8", errors="ignore").isascii()
    return data.decode("utf-8-sig" if is_utf8 else "cp1252", errors="replace")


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
