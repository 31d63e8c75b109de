"""Reads what people write or pipe to us, however their editor or their shell encoded it."""

import json
from pathlib import Path
from typing import BinaryIO

from reflexion.service.messages import MAX_TEXT_BYTES
from reflexion_store import InvalidInput


def read_text(stream: BinaryIO, name: str) -> str:
    """Reads no further than the limit on a text, so an endless stream is refused too."""
    data = stream.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise InvalidInput(f"{name} is over the limit of 2 MB. Give the part that matters.")
    return data.decode(_encoding_of(data), errors="replace")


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


def _encoding_of(data: bytes) -> str:
    """PowerShell 5's `>` writes UTF-16, and older Windows programs write cp1252."""
    guess = json.detect_encoding(data)
    has_mark = guess in ("utf-8-sig", "utf-16", "utf-32")
    if has_mark or (guess != "utf-8" and data.count(0) > len(data) / 4):
        return guess
    as_utf8 = len(data.decode("utf-8", errors="ignore").encode())
    as_ascii = len(data.decode("ascii", errors="ignore"))
    fitting, stray = as_utf8 - as_ascii, len(data) - as_utf8
    return "utf-8" if fitting >= stray else "cp1252"
