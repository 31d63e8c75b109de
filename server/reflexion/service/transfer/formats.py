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
from typing import IO, NamedTuple

from reflexion.service.base.arguments import MAX_TEXT_BYTES
from reflexion.service.base.files import decode
from reflexion.text.regex import regex
from reflexion_store import ReflexionError

NAMED_IN_A_NOTE = 8
LONGEST_NAME = 200
DELIMITERS = ",;\t|"
PIECE = 2**20
"""A file is read in pieces of whole lines, each of about this many bytes."""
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
_BETWEEN_VALUES = regex(rf"(?:[\s,\x1e]++|{_COMMENT})*+")
_BETWEEN_MEMBERS = regex(r"[\s,:]*+")
_JSON = regex(rf'(?:[\s\x1e]++|{_COMMENT})*+(?:\{{|\[\s*+(?:[\[\]{{"\d]|\Z))')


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
    """A name in one spelling, equal for `rootCause`, `root_cause` and `Root Cause`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:LONGEST_NAME])).casefold()


_FIELDS = {squash(name): field for field, rest in _OTHER_NAMES.items() for name in (field, *rest)}
_FIELDS |= {squash(field): field for field in _ONLY_NAMES.split()}


def field_named(name: str) -> str | None:
    return _FIELDS.get(squash(name))


def is_row(names: Iterable[str]) -> bool:
    """Whether these names are enough to give a failure or a lesson."""
    return any(field_named(name) in _SUBSTANCE for name in names)


def pieces_of(stream: IO[bytes], notes: list[str]) -> Iterator[str]:
    """The text, with every line ending as a line feed. The stream must be seekable."""
    start = stream.tell()
    head = stream.read(20)
    for magic, problem in _NOT_TEXT.items():
        if head.startswith(magic):
            raise Unreadable(1, problem)
    stream.seek(start)
    is_plain = _is_utf_8(stream)
    stream.seek(start)
    texts = _decoded(stream) if is_plain else [_guessed(stream.read(), notes)]
    pieces = map(_with_line_feeds, texts)
    first = next(pieces, "")
    if (position := first.find("\0")) >= 0:
        raise Unreadable(first.count("\n", 0, position) + 1, "The file is damaged, or is not text")
    # Text that was copied from a chat may be in a code block. Its lines keep their numbers.
    if fence := re.match(r"(\s*+)```\w*+(?=\n)", first):
        inside = "".join([fence[1], first[fence.end() :], *pieces])
        return iter([inside.rstrip().removesuffix("```")])
    return chain([first], pieces)


def is_json(text: str) -> bool:
    return bool(_JSON.match(text))


def json_entries(pieces: Iterator[str]) -> Iterator[RawRow]:
    """Objects may follow each other, stand in a list, or stand in a list inside an object."""
    for line, value in _json_values(pieces):
        if isinstance(value, dict):
            yield RawRow(line, value)
        elif value is not None:
            raise Unreadable(line, 'A row must be an object, such as {"lesson": "..."}')


def csv_entries(pieces: Iterator[str]) -> Iterator[RawRow]:
    lines = chain.from_iterable(map(io.StringIO, pieces))
    top = list(islice(lines, TITLE_LINES))
    start, delimiter = _find_header(top)
    rows = _rows(chain(top[start:], lines), start, delimiter)
    header_line, header, _ = next(rows)
    _require_distinct(header_line, header)
    width = max(index for index, name in enumerate(header, 1) if name)
    for line, cells, is_ended in rows:
        if cells == header or not any(cells):
            continue
        if any(cells[len(header) :]):
            problem = f"The row has {len(cells)} cells, and the header {len(header)}"
            raise Unreadable(line, f"{problem}. Put quotes around text that holds {delimiter!r}")
        if len(cells) < width and not is_ended:
            raise Unreadable(line, f"The file is cut off after {len(cells)} of {width} cells")
        yield RawRow(line, {name: cell for name, cell in zip(header, cells, strict=False) if name})


def _some(cases: Collection[object]) -> str:
    named = ", ".join(map(str, islice(cases, NAMED_IN_A_NOTE)))
    more = len(cases) - NAMED_IN_A_NOTE
    return f"{named} and {more:,} more" if more > 0 else named


def _decoded(stream: IO[bytes]) -> Iterator[str]:
    while piece := stream.read(PIECE):
        yield (piece + stream.readline()).decode()


def _is_utf_8(stream: IO[bytes]) -> bool:
    try:
        return not any("\0" in piece for piece in _decoded(stream))  # UTF-16 can pass for it.
    except UnicodeDecodeError:
        return False


def _guessed(data: bytes, notes: list[str]) -> str:
    text, encoding = decode(data, "The file")
    if encoding == "cp1252":
        notes.append("The file is not UTF-8, so it was read as Windows-1252.")
    return text


def _with_line_feeds(text: str) -> str:
    # Joined files have a byte order mark each, and DOS tools end a file with Ctrl-Z.
    return re.sub(r"\r\r?\n|\r", "\n", text).replace("\n\ufeff", "\n").strip("\ufeff\x1a")


def _json_values(pieces: Iterator[str]) -> Iterator[tuple[int, object]]:
    """Each value that may be a row, with its line. JSON Lines are read a piece at a time."""
    line = 1
    for text in pieces:
        first_line, start, counted = line, 0, 0
        while (start := _after(_BETWEEN_VALUES, text, start)) < len(text):
            try:
                value, end = _DECODER.raw_decode(text, start)
            except json.JSONDecodeError as error:
                if not (rest := "".join(pieces)):
                    raise _damaged(error, first_line) from None
                text += rest  # The value may go on in later pieces.
                continue
            except (ValueError, RecursionError):
                problem = "The JSON is nested too deeply, or has a huge number"
                raise Unreadable(line + text.count("\n", counted, start), problem) from None
            for position, row in _rows_in(value, text, start):
                line, counted = line + text.count("\n", counted, position), position
                yield line, row
            start = end
        line += text.count("\n", counted)


def _rows_in(value: object, text: str, start: int) -> Iterator[tuple[int, object]]:
    """The rows of the value that begins at `start` in the text, each with its position."""
    if isinstance(value, list):
        yield from _members(text, start)
    elif isinstance(value, dict) and (wanted := _list_of_rows(value)) is not None:
        members = _members(text, start)
        for (_, key), (position, member) in zip(members, members, strict=True):
            if key == wanted and isinstance(member, list):  # A key may be there twice.
                yield from _members(text, position)
    else:
        yield start, value


def _damaged(error: json.JSONDecodeError, first_line: int) -> Unreadable:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip()
    line = first_line + (error.lineno - 1 if rest else before.count("\n"))
    if not rest or error.msg.startswith("Unterminated"):
        return Unreadable(line, "The file is cut off in the middle of its JSON")
    reason = error.msg.removesuffix(" at")
    if rest[0] in "]}" and before.endswith(","):
        reason = "a comma comes before the closing bracket"
    return Unreadable(line, f"The JSON is damaged: {reason} at column {error.colno}")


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
        value, end = _DECODER.raw_decode(text, position)
        yield position, value
        position = end


def _after(gap: re.Pattern[str], text: str, position: int) -> int:
    skipped = gap.match(text, position)
    return skipped.end() if skipped else position


def _find_header(lines: list[str]) -> tuple[int, str]:
    """The line and the delimiter that give the most names that we know."""
    candidates = []
    for index, line in enumerate(lines):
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


def _rows(
    lines: Iterable[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[str], bool]]:
    """Each row's line and cells, and whether a line feed ends it."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_TEXT_BYTES))
    line, last = start + 1, ""
    noted = (last := each for each in lines)
    reader = csv.reader(noted, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells], last.endswith("\n")
            line = start + reader.line_num + 1
    except csv.Error as error:
        if "end of data" in str(error):
            raise Unreadable(line, "The file is cut off, or a quote is never closed") from None
        raise Unreadable(line, f"The row is damaged: {error}") from None
