"""Reads JSON, JSON Lines or CSV into raw rows with their lines, and knows the fields' names."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from reflexion.service.base.arguments import MAX_TEXT_BYTES
from reflexion.service.base.files import decode
from reflexion_store import ReflexionError

NAMED_IN_A_NOTE = 8
LONGEST_NAME = 200
DELIMITERS = ",;\t|"
TITLE_LINES = 50
"""How far down the header is looked for."""

_OTHER_NAMES = {
    "task_id": ["id"],
    "task": ["action"],
    "error": ["error_message"],
    "stack_trace": ["traceback"],
    "lesson": ["lesson_learned", "lessons_learned"],
    "next_time_approach": ["what_to_improve"],
    "timestamp": ["created_at", "time", "date"],
}
_ONLY_NAMES = """
    code previous_attempts command exit_code why_it_failed root_cause confidence what_worked
    analysis reflection role project cycle outcome state failure_id occurrence_id
"""
_SUBSTANCE = {"lesson", "error", "stack_trace", "what_worked", "analysis", "reflection"}

_NOT_TEXT = {
    b"PK\x03\x04": "This is a workbook or a zip file. Save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "This is an Excel workbook. Save it as CSV",
    b"\x1f\x8b": "This is compressed. Unpack it with gunzip",
    b"SQLite format 3\0": "This is a store. Point REFLEXION_DB at it and run `reflexion export`",
}

_DECODER = json.JSONDecoder()
_COMMENT = r"(?:#|//)[^\n]*+"
_BETWEEN_VALUES = re.compile(rf"(?:[\s,\x1e]++|{_COMMENT})*+")
_BETWEEN_MEMBERS = re.compile(r"[\s,:]*+")
_JSON = re.compile(rf'(?:[\s\x1e]++|{_COMMENT})*+(?:\{{|\[\s*+(?:[\[\]{{"\d]|\Z))')


class Unreadable(ReflexionError):
    """What is wrong with a file, and where."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem.rstrip('.')}.")


class RawRow(NamedTuple):
    """A row as the file has it."""

    line: int
    values: Mapping[str, object]


def remarks(cases: Mapping[str, Collection[object]]) -> list[str]:
    """A note for each remark that has cases, which names the first few."""
    return [f"{remark}: {_some(found)}." for remark, found in cases.items() if found]


@lru_cache(maxsize=1000)
def squash(name: str) -> str:
    """Equal for `rootCause`, `root_cause` and `Root Cause`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:LONGEST_NAME])).casefold()


_FIELDS = {squash(name): field for field, rest in _OTHER_NAMES.items() for name in (field, *rest)}
_FIELDS |= {squash(field): field for field in _ONLY_NAMES.split()}


def field_named(name: str) -> str | None:
    return _FIELDS.get(squash(name))


def is_row(names: Iterable[str]) -> bool:
    """Whether these names are enough to give a failure or a lesson."""
    return any(field_named(name) in _SUBSTANCE for name in names)


def text_of(data: bytes, notes: list[str]) -> str:
    """The text, with every line ending as a line feed."""
    for magic, problem in _NOT_TEXT.items():
        if data.startswith(magic):
            raise Unreadable(1, problem)
    text, encoding = decode(data, "The file")
    if encoding == "cp1252":
        notes.append("The file is not UTF-8, so it was read as Windows-1252.")
    # Joined files have a byte order mark each, and DOS tools end a file with Ctrl-Z.
    text = re.sub(r"\r\r?\n|\r", "\n", text).replace("\n\ufeff", "\n").strip("\ufeff\x1a")
    if (position := text.find("\0")) >= 0:
        raise Unreadable(text.count("\n", 0, position) + 1, "The file is damaged, or is not text")
    return _without_fence(text)


def is_json(text: str) -> bool:
    return bool(_JSON.match(text))


def json_entries(text: str) -> Iterator[RawRow]:
    """Objects may follow each other, stand in a list, or stand in a list inside an object."""
    line, counted = 1, 0
    for position, value in chain.from_iterable(_unwrapped(text, *each) for each in _values(text)):
        line, counted = line + text.count("\n", counted, position), position
        if isinstance(value, dict):
            yield RawRow(line, value)
        elif value is not None:
            raise Unreadable(line, 'A row must be an object, such as {"lesson": "..."}')


def csv_entries(text: str) -> Iterator[RawRow]:
    lines = io.StringIO(text).readlines()
    start, delimiter = _find_header(lines)
    rows = _rows(lines, start, delimiter)
    header_line, header = next(rows)
    _require_distinct(header_line, header)
    width = max(index for index, name in enumerate(header, 1) if name)
    for line, cells in rows:
        if cells == header or not any(cells):
            continue
        if any(cells[len(header) :]):
            problem = f"The row has {len(cells)} cells, and the header {len(header)}"
            raise Unreadable(line, f"{problem}. Put quotes around text that holds {delimiter!r}")
        is_last = line + sum(cell.count("\n") for cell in cells) >= len(lines)
        if len(cells) < width and is_last and not text.endswith("\n"):
            raise Unreadable(line, f"The file is cut off after {len(cells)} of {width} cells")
        yield RawRow(line, {name: cell for name, cell in zip(header, cells, strict=False) if name})


def _some(cases: Collection[object]) -> str:
    named = ", ".join(map(str, islice(cases, NAMED_IN_A_NOTE)))
    more = len(cases) - NAMED_IN_A_NOTE
    return f"{named} and {more:,} more" if more > 0 else named


def _without_fence(text: str) -> str:
    """Text that was copied from a chat may be in a code block. Its lines keep their numbers."""
    opening = re.match(r"\s*+```\w*+(?=\n)", text)
    if not opening:
        return text
    return opening[0].partition("`")[0] + text[opening.end() :].rstrip().removesuffix("```")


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


def _find_header(lines: list[str]) -> tuple[int, str]:
    """The line and the delimiter that give the most names that we know."""
    candidates = []
    for index, line in enumerate(islice(lines, TITLE_LINES)):
        for delimiter in DELIMITERS:
            names = line[:10_000].split(delimiter)
            if is_row(names):
                known = {field_named(name) for name in names} - {None}
                candidates.append((len(known), -index, len(names), delimiter))
    if not candidates:
        raise Unreadable(
            1, "This is neither JSON nor a table with a `lesson` or an `error` column in its header"
        )
    _, upwards, _, delimiter = max(candidates, key=lambda candidate: candidate[:3])
    return -upwards, delimiter


def _require_distinct(line: int, header: list[str]) -> None:
    known = Counter(filter(field_named, header))
    if twice := next((name for name, count in known.items() if count > 1), None):
        raise Unreadable(line, f"Two columns are named `{twice}`. Rename one")


def _rows(lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_TEXT_BYTES))
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        if "end of data" in str(error):
            raise Unreadable(line, "The file is cut off, or a quote is never closed") from None
        raise Unreadable(line, f"The row is damaged: {error}") from None
