"""Reads the files that people write for a loop or a gate, however their editor saved them."""

import json
from pathlib import Path

from reflexion.service.messages import MAX_TEXT_BYTES
from reflexion_store import InvalidInput


def read_document(file: Path) -> str:
    try:
        with file.expanduser().open("rb") as stream:
            data = stream.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_TEXT_BYTES:
        raise InvalidInput(f"{file} is over the limit of 2 MB. Give a shorter file.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")  # What older Windows programs write.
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
