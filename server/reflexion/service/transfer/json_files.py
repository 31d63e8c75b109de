"""The objects of a JSON or JSON Lines file, each with the line that it starts on."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice

from reflexion.service.transfer.columns import Entry, is_row, squash
from reflexion.service.transfer.problems import Unreadable

_DECODER = json.JSONDecoder()
_COMMENT = r"(?:#|//)[^\n]*+"
_BETWEEN_VALUES = re.compile(rf"(?:[\s,\x1e]++|{_COMMENT})*+")
_BETWEEN_MEMBERS = re.compile(r"[\s,:]*+")
_JSON = re.compile(rf'(?:[\s\x1e]++|{_COMMENT})*+(?:\{{|\[\s*+(?:[\[\]{{"\d]|\Z))')


def is_json(text: str) -> bool:
    return bool(_JSON.match(text))


def json_entries(text: str) -> Iterator[Entry]:
    """Objects may follow each other, stand in a list, or stand in a list inside an object."""
    line, counted = 1, 0
    for position, value in chain.from_iterable(_unwrapped(text, *each) for each in _values(text)):
        line, counted = line + text.count("\n", counted, position), position
        if isinstance(value, dict):
            yield Entry(line, value)
        elif value is not None:
            raise Unreadable(line, 'A row must be an object, such as {"lesson": "..."}')


def _values(text: str) -> Iterator[tuple[int, object]]:
    position = 0
    while (position := _after(_BETWEEN_VALUES, text, position)) < len(text):
        value, end = _decode(text, position)
        yield position, value
        position = end


def _unwrapped(text: str, start: int, value: object) -> Iterator[tuple[int, object]]:
    if isinstance(value, list):
        yield from _members(text, start)
    elif isinstance(value, dict) and (wanted := _list_of_rows(value)) is not None:
        members = _members(text, start)
        for _, key in members:
            [(position, member)] = islice(members, 1)
            if key == wanted and isinstance(member, list):  # A key may be there twice.
                yield from _members(text, position)
    else:
        yield start, value


def _list_of_rows(document: dict[str, object]) -> str | None:
    """The key that holds the rows, if this is a wrapper around them."""
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if not lists or is_row(document):
        return None
    for key, items in lists.items():
        if squash(key) == "history" or any(isinstance(i, dict) and is_row(i) for i in items):
            return key
    return None


def _members(text: str, start: int) -> Iterator[tuple[int, object]]:
    """A list's items, or an object's keys and values in turn. It is known to be valid."""
    position = start + 1
    while text[position := _after(_BETWEEN_MEMBERS, text, position)] not in "]}":
        value, end = _decode(text, position)
        yield position, value
        position = end


def _after(gap: re.Pattern[str], text: str, position: int) -> int:
    skipped = gap.match(text, position)
    return skipped.end() if skipped else position


def _decode(text: str, position: int) -> tuple[object, int]:
    try:
        return _DECODER.raw_decode(text, position)
    except json.JSONDecodeError as error:
        rest = text[error.pos :].strip()
        line = min(error.lineno, text.rstrip().count("\n") + 1)
        if not rest or error.msg.startswith("Unterminated"):
            raise Unreadable(line, "The file is cut off in the middle of its JSON") from None
        reason = error.msg.removesuffix(" at")
        if rest[0] in "]}" and text[: error.pos].rstrip().endswith(","):
            reason = "a comma comes before the closing bracket"
        raise Unreadable(line, f"The JSON is damaged: {reason} at column {error.colno}") from None
    except (ValueError, RecursionError):
        line = text.count("\n", 0, position) + 1
        raise Unreadable(line, "The JSON is nested too deeply, or has a huge number") from None
