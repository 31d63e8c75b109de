"""The backup's format: a header, one line for each record, and a last line that counts them."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

from reflexion.service.transfer.columns import Entry
from reflexion.service.transfer.problems import Unreadable, remarks
from reflexion.service.transfer.records import read_edited, read_intact, without_check
from reflexion_store import Store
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


def is_backup(first: Entry) -> bool:
    return first.values.get("reflexion") == "backup" or {"table", "record"} <= first.values.keys()


def read_backup(entries: Iterable[Entry], tables: Iterable[Table[Any]], notes: list[str]) -> Backup:
    kinds = {table.name: table.record for table in tables}
    backup: Backup = {name: {} for name in kinds}
    edited, with_checks = [], []
    for line, values in _between_header_and_end(iter(entries)):
        name, fields = values.get("table"), values.get("record")
        if not isinstance(name, str) or not isinstance(fields, dict):
            raise Unreadable(line, "The line needs a `table` and a `record`")
        if name not in kinds:
            raise Unreadable(line, f"No table is named {name[:40]!r}. Upgrade reflexion-mcp")
        if values.get("sum") == checksum(fields):
            given = read_intact(line, kinds[name], fields)
        else:
            given = read_edited(line, kinds[name], fields)
            edited.append(line)
        if (record := without_check(given)) is not given:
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


def checksum(values: Mapping[str, object]) -> str:
    """Tells a record as it was stored, which a second redaction might alter, from an edited one."""
    return f"{zlib.crc32(json.dumps(values, sort_keys=True).encode()):08x}"
