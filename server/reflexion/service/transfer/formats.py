"""Reads JSON, JSON Lines or CSV into raw rows with their lines, and knows the fields' names."""

import codecs
import csv
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import chain, islice
from typing import IO, NamedTuple

from reflexion.service.base.arguments import MAX_TEXT_BYTES
from reflexion.service.base.files import decode
from reflexion_store import ReflexionError

NAMED_IN_A_NOTE = 8
LONGEST_NAME = 200
DELIMITERS = ",;\t|"
PIECE = 2**20
"""About so many characters are read at a time."""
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

_MAY_GO_ON = re.compile(r"[\s\ufeff\x1a`/]")
_DECODER = json.JSONDecoder()
_COMMENT = r"(?:#|//)[^\n]*+"
_BETWEEN_VALUES = re.compile(rf"(?:[\s,\x1e]++|{_COMMENT})*+")
_SPACE = re.compile(r"[ \t\n]*+")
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
    pieces = _joined(_decoded(stream)) if is_plain else iter([_guessed(stream.read(), notes)])
    first = _with_line_feeds(next(pieces, "")).lstrip("\ufeff\x1a")
    if (position := first.find("\0")) >= 0:
        raise Unreadable(first.count("\n", 0, position) + 1, "The file is damaged, or is not text")
    rest = map(_with_line_feeds, pieces)
    # Text that was copied from a chat may be in a code block. Its lines keep their numbers.
    if fence := re.match(r"(\s*+)```\w*+(?=\n)", first):
        inside = chain([fence[1] + first[fence.end() :]], rest)
        return (piece.rstrip().removesuffix("```") for piece in inside)
    return chain([first], rest)


def is_json(text: str) -> bool:
    return bool(_JSON.match(text))


def json_entries(pieces: Iterator[str]) -> Iterator[RawRow]:
    """Objects may follow each other, stand in a list, or stand in a list inside an object."""
    for line, value in _Json(pieces):
        if isinstance(value, dict):
            yield RawRow(line, value)
        elif value is not None:
            raise Unreadable(line, 'A row must be an object, such as {"lesson": "..."}')


def csv_entries(pieces: Iterator[str]) -> Iterator[RawRow]:
    lines = _lines(pieces)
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
    return codecs.iterdecode(iter(partial(stream.read, PIECE), b""), "utf-8")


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


def _joined(pieces: Iterable[str]) -> Iterator[str]:
    """So that none ends within a line ending, a comment's mark or what may end the file."""
    held = []
    for piece in pieces:
        held.append(piece)
        if not _MAY_GO_ON.match(piece[-1]):
            yield "".join(held)
            held.clear()
    yield "".join(held)


def _with_line_feeds(text: str) -> str:
    # Joined files have a byte order mark each, and DOS tools end a file with Ctrl-Z.
    return re.sub(r"\r\r?\n|\r", "\n", text).replace("\n\ufeff", "\n").rstrip("\ufeff\x1a")


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    begun = ""
    for piece in pieces:
        *ended, begun = (begun + piece).split("\n")
        yield from (f"{line}\n" for line in ended)
    yield from filter(None, [begun])


class _Json:
    """Each value that may be a row, with its line. Only the text around it is kept."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._text, self._at = pieces, "", 0
        self._line, self._counted = 1, 0
        self._dropped_columns = 0

    def __iter__(self) -> Iterator[tuple[int, object]]:
        while opening := self._skip(_BETWEEN_VALUES):
            yield from self._items() if opening == "[" else self._unwrapped()
            self._drop()

    def _items(self) -> Iterator[tuple[int, object]]:
        self._at += 1
        ending = self._skip(_SPACE)
        while ending != "]":
            start, value = self._at, self._value()
            line = self._line_at(start)
            self._drop()
            if (ending := self._skip(_SPACE)) == ",":
                self._at += 1
                self._skip(_SPACE)
            elif ending != "]":
                raise self._damaged("Expecting ',' delimiter", self._at)
            yield line, value
        self._at += 1

    def _unwrapped(self) -> Iterator[tuple[int, object]]:
        start, value = self._at, self._value()
        if not isinstance(value, dict) or (wanted := _list_of_rows(value)) is None:
            yield self._line_at(start), value
            return
        members = _members(self._text, start)
        for _, key in members:
            [(position, member)] = islice(members, 1)
            if key == wanted and isinstance(member, list):  # A key may be there twice.
                yield from ((self._line_at(at), row) for at, row in _members(self._text, position))

    def _value(self) -> object:
        while True:
            try:
                value, self._at = _DECODER.raw_decode(self._text, self._at)
                return value
            except json.JSONDecodeError as error:
                is_near_the_end = error.pos + 20 > len(self._text)
                may_be_cut = error.msg.startswith("Unterminated") or is_near_the_end
                if not (may_be_cut and self._read_on()):
                    raise self._damaged(error.msg, error.pos) from None
            except (ValueError, RecursionError):
                problem = "The JSON is nested too deeply, or has a huge number"
                raise Unreadable(self._line_at(self._at), problem) from None

    def _skip(self, gap: re.Pattern[str]) -> str:
        """The character after the gap, if the file goes on."""
        while (end := _after(gap, self._text, self._at)) == len(self._text) and self._read_on():
            pass
        self._at = end
        return self._text[end : end + 1]

    def _read_on(self) -> bool:
        """As much again as is unread, so that a long value is not parsed over and over."""
        more = "".join(islice(self._pieces, 1 + (len(self._text) - self._at) // PIECE))
        self._text += more
        return bool(more)

    def _drop(self) -> None:
        if self._at > PIECE and 2 * self._at > len(self._text):
            self._line_at(self._at)
            self._dropped_columns = self._column_at(self._at) - 1
            self._text, self._at, self._counted = self._text[self._at :], 0, 0

    def _line_at(self, position: int) -> int:
        """Positions must be asked for in their order."""
        self._line += self._text.count("\n", self._counted, position)
        self._counted = position
        return self._line

    def _column_at(self, position: int) -> int:
        newline = self._text.rfind("\n", 0, position)
        return position - newline + (self._dropped_columns if newline < 0 else 0)

    def _damaged(self, message: str, position: int) -> Unreadable:
        before, rest = self._text[:position].rstrip(), self._text[position:].strip()
        line = self._line_at(position if rest else len(before))
        if not rest or message.startswith("Unterminated"):
            return Unreadable(line, "The file is cut off in the middle of its JSON")
        reason = message.removesuffix(" at")
        if rest[0] in "]}" and before.endswith(","):
            reason = "a comma comes before the closing bracket"
        column = self._column_at(position)
        return Unreadable(line, f"The JSON is damaged: {reason} at column {column}")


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
