"""The backup's format: a header, one line for each record, and a last line that counts them."""

import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, BinaryIO

from pydantic import ValidationError

from reflexion.service.base.arguments import Intake
from reflexion.service.lessons.upgrade import Fields, from_format_1
from reflexion.service.tasks.escalation import CLOSED
from reflexion.service.transfer.formats import RawRow, Unreadable, remarks
from reflexion.text.clean import storable
from reflexion.text.regex import regex
from reflexion.text.signature import lesson_key, signature
from reflexion_store import Store
from reflexion_store.records import (
    AcceptedLesson,
    Decision,
    ErasedLesson,
    Failure,
    Record,
    Reflection,
    Task,
)
from reflexion_store.sql import to_column
from reflexion_store.tables.table import Table

FORMAT = 2
HEADER = {"reflexion": "backup", "format": FORMAT}
TRANSIENT = {"checks", "changes", "memos", "surveys", "tokens"}
"""The tables that are left out: work in progress on one machine, caches and credentials."""

Backup = dict[str, dict[str, Any]]
"""Each table's records, by id."""

_LESSON_ID = regex(r"L[0-9]{3,9}")

Keep = Callable[[str, str], str]
"""Given a field's name and its text, says what to store."""


def lasting_tables(store: Store) -> list[Table[Any]]:
    return [table for table in store.tables if table.name not in TRANSIENT]


def write_backup(store: Store, project: str | None, stream: BinaryIO) -> int:
    """Returns how many records were written. Nothing in the file depends on when that was."""
    write_line(stream, HEADER)
    count = 0
    for table in lasting_tables(store):
        for page in table.pages(project=project):
            for record in page:
                values = without_check(record).model_dump(mode="json")
                write_line(stream, {"table": table.name, "record": values, "sum": checksum(values)})
            count += len(page)
    write_line(stream, {"end": True, "records": count})
    return count


def write_line(stream: BinaryIO, values: Mapping[str, object]) -> None:
    line = json.dumps(values, ensure_ascii=False)
    # JSON allows these three in text, but many readers take them for the end of a line.
    line = re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line)
    stream.write(f"{line}\n".encode())


def is_backup(first: RawRow) -> bool:
    return first.values.get("reflexion") == "backup" or {"table", "record"} <= first.values.keys()


def read_backup(
    entries: Iterable[RawRow], tables: Iterable[Table[Any]], notes: list[str]
) -> Backup:
    kinds = {table.name: table.record for table in tables}
    given: dict[str, list[Fields]] = {name: [] for name in kinds}
    lines, edited, with_checks = dict[int, int](), list[int](), list[int]()
    header, *rows = _up_to_the_end(iter(entries))
    is_old = header.values["format"] != FORMAT
    for line, values in rows:
        name, fields = values.get("table"), values.get("record")
        if not isinstance(name, str) or not isinstance(fields, dict):
            raise Unreadable(line, "The line needs a `table` and a `record`")
        if name not in kinds and not (is_old and name == "additions"):
            raise Unreadable(line, f"No table is named {name[:40]!r}. Upgrade reflexion-mcp")
        edited += [line] * (values.get("sum") != checksum(fields))
        lines[id(fields)] = line
        given.setdefault(name, []).append(fields)
    try:
        if is_old:
            from_format_1(given)
    except TypeError:  # It compares ids before the records are checked.
        raise Unreadable(header.line, "An id in `events` or `struggles` is not a text") from None
    backup: Backup = {name: {} for name in kinds}
    changed = set(edited)
    for name, fields in ((table, each) for table in kinds for each in given[table]):
        line = lines.get(id(fields), header.line)
        read = (_read_edited if line in changed else _read_intact)(line, kinds[name], fields)
        if (record := without_check(read)) is not read:
            with_checks.append(line)
        if backup[name].setdefault(record.id, record) is not record:
            raise Unreadable(line, f"An earlier record has the id {record.id} too")
    notes += remarks(
        {
            "Changed since the export, and so redacted afresh, at line": edited,
            "Left out the check of an unfinished task, at line": with_checks,
        }
    )
    return backup


def _up_to_the_end(entries: Iterator[RawRow]) -> Iterator[RawRow]:
    line, header = next(entries)
    version = header.get("format")
    if isinstance(version, int) and version > FORMAT:
        problem = f"The backup has format {version}, and this Reflexion reads format {FORMAT}"
        raise Unreadable(line, f"{problem}. Upgrade reflexion-mcp")
    if version not in (1, FORMAT):
        raise Unreadable(line, f"A backup must start with {json.dumps(HEADER)}")
    yield RawRow(line, header)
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


def checksum(values: Mapping[str, object]) -> str:
    """Tells a record as it was stored, which a second redaction might alter, from an edited one."""
    return f"{zlib.crc32(json.dumps(values, sort_keys=True).encode()):08x}"


def _read_intact(line: int, kind: type[Record], fields: dict[str, object]) -> Record:
    """A record as it was exported, whose text a second redaction might alter."""
    return _read(line, kind, fields, lambda _, text: storable(text))


def _read_edited(line: int, kind: type[Record], fields: dict[str, object]) -> Record:
    """A record taken in as a caller's text is, with what follows from that text."""
    intake = Intake(*(value for value in fields.values() if isinstance(value, str)))
    match record := _read(line, kind, fields, intake.keep):
        case Reflection():
            return record.model_copy(update={"lesson_key": lesson_key(record.lesson)})
        case Failure():
            signed = signature(record.whole_error)
            return record.model_copy(update={"signature": signed})
    return record


def without_check(record: Record) -> Record:
    """`evaluate` runs an unfinished task's check, and no file may bring a command to be run."""
    if isinstance(record, Task) and record.command and record.status not in CLOSED:
        return record.model_copy(update={"command": None})
    return record


def _read(line: int, kind: type[Record], fields: dict[str, object], keep: Keep) -> Record:
    try:
        record = kind.model_validate(_kept("", fields, keep), extra="forbid")
        for _, value in record:
            to_column(value)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(str(part)[:40] for part in problem["loc"])
        raise Unreadable(line, f"`{name}`: {problem['msg']}") from None
    except (OverflowError, RecursionError):
        raise Unreadable(line, "A number or a time is out of range") from None
    if not {"id", "created_at"} <= record.model_fields_set:
        raise Unreadable(line, "A record needs its `id` and its `createdAt`")
    match record:
        case Reflection(lesson="") | AcceptedLesson(text=""):
            raise Unreadable(line, "The lesson is empty")
        case AcceptedLesson(id=name) | ErasedLesson(id=name) | Decision(lesson_id=str(name)) if (
            not _LESSON_ID.fullmatch(name)
        ):
            raise Unreadable(line, f"A lesson's id is like L001, not {name[:40]!r}")
    return record


def _kept(name: str, value: object, keep: Keep) -> object:
    match value:
        case dict():
            return {storable(key): _kept(key, item, keep) for key, item in value.items()}
        case list():
            return [_kept(name, item, keep) for item in value]
        case str():
            return keep(name, value)
        case int() | float() if not abs(value) < 2**63:  # NaN fails every comparison.
            raise OverflowError
    return value
