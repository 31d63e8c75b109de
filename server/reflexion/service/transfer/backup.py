"""The backup's format: a header, one line for each record, and a last line that counts them."""

import json
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

from pydantic import ValidationError

from reflexion.service.intake import Intake
from reflexion.service.sameness import lesson_key
from reflexion.service.transfer.columns import Entry
from reflexion.service.transfer.text import Unreadable
from reflexion_store import Store
from reflexion_store.records import Decision, Failure, Lesson, Record, Reflection
from reflexion_store.search import signature
from reflexion_store.sql import to_column
from reflexion_store.tables.table import Table

FORMAT = 1
HEADER = {"reflexion": "backup", "format": FORMAT}
TRANSIENT = {"checks", "changes", "memos", "surveys", "tokens"}
"""The tables that are left out: work in progress on one machine, caches and credentials."""

Backup = dict[str, dict[str, Any]]
"""Each table's records, by id."""


def lasting_tables(store: Store) -> list[Table[Any]]:
    return [table for table in store.tables if table.name not in TRANSIENT]


def write_backup(store: Store, project: str | None, stream: BinaryIO) -> int:
    """Returns how many records were written. Nothing in the file depends on when that was."""
    write_line(stream, HEADER)
    count = 0
    for table in lasting_tables(store):
        for page in table.pages(project=project):
            for record in page:
                values = record.model_dump(mode="json")
                write_line(stream, {"table": table.name, "record": values, "sum": _sum(values)})
            count += len(page)
    write_line(stream, {"end": True, "records": count})
    return count


def write_line(stream: BinaryIO, values: Mapping[str, object]) -> None:
    line = json.dumps(values, ensure_ascii=False)
    # JSON allows these three in text, but many readers take them for the end of a line.
    line = re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line)
    stream.write(f"{line}\n".encode())


def is_backup(first: Entry) -> bool:
    return first.values.get("reflexion") == "backup" or {"table", "record"} <= first.values.keys()


def read_backup(entries: Iterable[Entry], tables: Iterable[Table[Any]], notes: list[str]) -> Backup:
    kinds = {table.name: table.record for table in tables}
    backup: Backup = {name: {} for name in kinds}
    edited = []
    for line, values in _between_header_and_end(iter(entries)):
        name, fields = values.get("table"), values.get("record")
        if not isinstance(name, str) or not isinstance(fields, dict):
            raise Unreadable(line, "The line needs a `table` and a `record`")
        if name not in kinds:
            raise Unreadable(line, f"No table is named {name[:40]!r}. Upgrade reflexion-mcp")
        if values.get("sum") == _sum(fields):
            record = _validated(line, kinds[name], fields)
        else:
            record = _as_new_text(line, kinds[name], fields)
            edited.append(line)
        if backup[name].setdefault(record.id, record) is not record:
            raise Unreadable(line, f"An earlier record has the id {record.id} too")
    if edited:
        more = f" and {len(edited) - 1:,} more" if edited[1:] else ""
        notes.append(f"Changed since the export, and so redacted afresh: line {edited[0]}{more}.")
    return backup


def _between_header_and_end(entries: Iterator[Entry]) -> Iterator[Entry]:
    line, header = next(entries)
    version = header.get("format")
    if isinstance(version, int) and version > FORMAT:
        problem = f"The backup has format {version}, and this Reflexion reads format {FORMAT}"
        raise Unreadable(line, f"{problem}. Upgrade reflexion-mcp")
    if version != FORMAT:
        raise Unreadable(line, f"A backup must start with {json.dumps(HEADER)}")
    for count, entry in enumerate(entries):
        line = entry.line
        if not entry.values.get("end"):
            yield entry
            continue
        if entry.values.get("records") != count:
            problem = f"The backup holds {count} records, which is not what its last line says"
            raise Unreadable(line, f"{problem}. If you added or removed some, correct that line")
        if extra := next(entries, None):
            raise Unreadable(extra.line, "Text follows the backup's end. Import one at a time")
        return
    raise Unreadable(line, "The backup is cut off: its last line is missing")


def _sum(values: Mapping[str, object]) -> str:
    """Tells a record as it was stored, which a second redaction might alter, from an edited one."""
    return f"{zlib.crc32(json.dumps(values, sort_keys=True).encode()):08x}"


def _validated(line: int, kind: type[Record], fields: object) -> Record:
    try:
        record = kind.model_validate(fields, extra="forbid")
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(str(part)[:40] for part in problem["loc"])
        raise Unreadable(line, f"`{name}`: {problem['msg']}") from None
    if not {"id", "created_at"} <= record.model_fields_set:
        raise Unreadable(line, "A record needs its `id` and its `createdAt`")
    return record


def _as_new_text(line: int, kind: type[Record], fields: dict[str, object]) -> Record:
    """An edited record, taken in as a caller's text is, with what follows from that text."""
    intake = Intake(*(value for value in fields.values() if isinstance(value, str)))
    try:
        record = _validated(line, kind, _cleaned("", fields, intake))
        for _, value in record:
            to_column(value)
    except (OverflowError, RecursionError):
        raise Unreadable(line, "A number or a time is out of range") from None
    match record:
        case Reflection(lesson="") | Lesson(text=""):
            raise Unreadable(line, "The lesson is empty")
        case Lesson(id=name) | Decision(lesson_id=str(name)) if not re.fullmatch(
            r"L[0-9]{3,9}", name
        ):
            raise Unreadable(line, f"A lesson's id is like L001, not {name[:40]!r}")
        case Reflection():
            return record.model_copy(update={"lesson_key": lesson_key(record.lesson)})
        case Failure():
            signed = signature(f"{record.error}\n{record.stack_trace}".strip())
            return record.model_copy(update={"signature": signed})
    return record


def _cleaned(name: str, value: object, intake: Intake) -> object:
    match value:
        case dict():
            return {key: _cleaned(key, item, intake) for key, item in value.items()}
        case list():
            return [_cleaned(name, item, intake) for item in value]
        case str():
            return intake.keep(name, value)
        case int() | float() if not (math.isfinite(value) and abs(value) < 2**63):
            raise OverflowError
    return value
