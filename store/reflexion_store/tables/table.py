"""What every table can do: turn records into rows and back, and find them by their fields."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, Generic, TypeVar, get_origin

from reflexion_store.database import Database, Row
from reflexion_store.errors import InvalidInput, NotFound, unusable
from reflexion_store.records import Record
from reflexion_store.sql import Where, batches, marks, to_column

R = TypeVar("R", bound=Record)

OLDEST_FIRST, NEWEST_FIRST = "ORDER BY created_at, id", "ORDER BY created_at DESC, id"
_SORTED_TIME = "created_at || ''"
"""Given the bare column, SQLite walks a project's whole timeline to spare itself a sort."""


class Table(Generic[R]):
    """The records of one kind. Keywords such as `project=` and `since=` are those of `Where.of`."""

    def __init__(self, db: Database, name: str, record: type[R]) -> None:
        self.name = name
        self.record = record
        self._db = db
        self._json_columns = [
            column
            for column, field in record.model_fields.items()
            if get_origin(field.annotation) in (list, dict)
        ]

    def add(self, *records: R) -> None:
        columns = list(self.record.model_fields)
        self._db.execute_many(
            f"INSERT INTO {self.name} ({', '.join(columns)}) VALUES ({marks(columns)})",
            ([to_column(getattr(record, column)) for column in columns] for record in records),
        )

    def update(self, record: R, **changes: object) -> R:
        """Write the changed fields only, and return the record with them."""
        assignments = ", ".join(f"{column} = ?" for column in changes)
        params = [*map(to_column, changes.values()), record.id]
        self._db.execute_many(f"UPDATE {self.name} SET {assignments} WHERE id = ?", [params])
        return record.model_copy(update=changes)

    def delete(self, values: Iterable[str], *, by: str = "id") -> int:
        return sum(map(self._delete, Where.batches(by, values)))

    def expire(self, before: datetime) -> int:
        return self._delete(Where().also("created_at < ?", before))

    def get(self, record_id: str) -> R | None:
        return self.newest(id=record_id)

    def among(self, values: Iterable[str], *, by: str = "id") -> list[R]:
        """The records whose column `by` has one of the values, oldest first."""
        found = (each for where in Where.batches(by, values) for each in self._select(where))
        return sorted(found, key=lambda record: (record.created_at, record.id))

    def pluck(self, column: str, values: Iterable[str], *, by: str = "id") -> set[str]:
        """One column of the records that `among` would give, without reading the rest of them."""
        wheres = (each.also(f"{column} IS NOT NULL") for each in Where.batches(by, values))
        return {value for where in wheres for value in self._values(column, where)}

    def pages(self, *, project: str | None) -> Iterator[list[R]]:
        """Every record, oldest first, with only a page of them in memory at a time."""
        ids = self._values("id", Where.of(project=project), OLDEST_FIRST)
        return map(self.among, batches(ids))

    def reassign(self, column: str, values: Iterable[str], to: str) -> None:
        """Put `to` wherever the column has one of the values."""
        for where in Where.batches(column, values):
            sql = f"UPDATE {self.name} SET {column} = ? WHERE {where.sql}"
            self._db.execute(sql, [to, *where.params])

    def resolve(self, prefix: str, *, project: str | None = None) -> R:
        """The one record whose id starts with `prefix`."""
        where = Where.of(project=project).also("id >= ? AND id < ?", prefix, f"{prefix}~")
        found = self._select(where, "ORDER BY id LIMIT 5") if prefix else []
        noun = self.record.__name__.lower().removeprefix("accepted")
        if not found:
            raise NotFound(f"No {noun} has the id {prefix!r}. Check the id, and the project.")
        if len(found) > 1 and found[0].id != prefix:
            ids = ", ".join(record.id for record in found)
            raise InvalidInput(f"Several ids start with {prefix!r} ({ids}). Give more of the id.")
        return found[0]

    def newest(self, **equal: Any) -> R | None:
        """The newest of the few records that have these values."""
        return self._first(Where.of(**equal), f"ORDER BY {_SORTED_TIME} DESC, id")

    def latest(self, limit: int, *, offset: int = 0, **equal: Any) -> list[R]:
        """A page of records, newest first."""
        return self._latest(Where.of(**equal), limit, offset)

    def all(self, **equal: Any) -> list[R]:
        """Every such record, oldest first."""
        return self._select(Where.of(**equal), f"ORDER BY {_SORTED_TIME}, id")

    def count(self, **equal: Any) -> int:
        return self._count(Where.of(**equal))

    def count_up_to(self, limit: int, *, project: str) -> int:
        """As `count`, at a cost that does not grow past `limit`."""
        some = f"SELECT 1 FROM {self.name} WHERE project = ? LIMIT {limit:d}"
        return int(self._db.rows(f"SELECT COUNT(*) AS n FROM ({some}) AS s", [project])[0]["n"])

    def _latest(self, where: Where, limit: int, offset: int = 0) -> list[R]:
        return self._select(where, f"{NEWEST_FIRST} LIMIT {limit:d} OFFSET {offset:d}")

    def _first(self, where: Where, order: str) -> R | None:
        return next(iter(self._select(where, f"{order} LIMIT 1")), None)

    def _count(self, where: Where) -> int:
        return int(self._values("COUNT(*)", where)[0])

    def _values(self, expression: str, where: Where, ending: str = "") -> list[Any]:
        sql = f"SELECT {expression} AS value FROM {self.name} WHERE {where.sql} {ending}"
        return [row["value"] for row in self._db.rows(sql, where.params)]

    def _select(self, where: Where, ending: str = "") -> list[R]:
        sql = f"SELECT * FROM {self.name} WHERE {where.sql} {ending}"
        return [self._from_row(row) for row in self._db.rows(sql, where.params)]

    def _delete(self, where: Where) -> int:
        return self._db.execute(f"DELETE FROM {self.name} WHERE {where.sql}", where.params)

    def _from_row(self, row: Row) -> R:
        try:
            decoded = {column: json.loads(row[column]) for column in self._json_columns}
            return self.record.model_validate(row | decoded)
        except (TypeError, ValueError) as error:
            reason = f"the record {row['id']!r:.40} in `{self.name}` is damaged"
            advice = "Set REFLEXION_DB to a new store, and `reflexion import` a backup there."
            raise unusable(self._db.location, reason, advice) from error
