"""The rows of a table as spreadsheets save it, each with the line that it starts on."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from reflexion.service.messages import MAX_TEXT_BYTES
from reflexion.service.transfer.columns import Entry, field_named, is_row
from reflexion.service.transfer.problems import Unreadable

DELIMITERS = ",;\t|"
TITLE_LINES = 50
"""How far down the header is looked for."""


def csv_entries(text: str) -> Iterator[Entry]:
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
        yield Entry(line, {name: cell for name, cell in zip(header, cells, strict=False) if name})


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
