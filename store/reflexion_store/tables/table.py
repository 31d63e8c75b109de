"""What every table can do: turn records into rows and back, and find them by their fields."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Generic, TypeVar, get_origin

from reflexion_store.database import Database, Row
from reflexion_store.errors import InvalidInput, NotFound, unusable
from reflexion_store.records import Record
from reflexion_store.sql import Where, batches, marks, to_column

R = TypeVar("R", bound=Record)


class Table(Generic[R]):
    """The records of one kind. A keyword such as `project=` selects by that column, unless None."""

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
        return sum(
            self._db.execute(f"DELETE FROM {self.name} WHERE {by} IN ({marks(batch)})", batch)
            for batch in batches(values)
        )

    def expire(self, before: datetime) -> int:
        return self._delete(Where().also("created_at < ?", before))

    def get(self, record_id: str) -> R | None:
        return self.newest(id=record_id)

    def among(self, values: Iterable[str], *, by: str = "id") -> list[R]:
        """The records whose column `by` has one of the values, oldest first."""
        found = [
            record
            for batch in batches(values)
            for record in self._select(Where(f"{by} IN ({marks(batch)})", batch))
        ]
        return sorted(found, key=lambda record: (record.created_at, record.id))

    def pluck(self, column: str, values: Iterable[str], *, by: str = "id") -> set[str]:
        """One column of the records that `among` would give, without reading the rest of them."""
        sql = f"SELECT {column} AS value FROM {self.name} WHERE {column} IS NOT NULL AND {by} IN"
        return {
            row["value"]
            for batch in batches(values)
            for row in self._db.rows(f"{sql} ({marks(batch)})", batch)
        }

    def pages(self, *, project: str | None) -> Iterator[list[R]]:
        """Every record, oldest first, with only a page of them in memory at a time."""
        where = Where.of(project=project)
        sql = f"SELECT id FROM {self.name} WHERE {where.sql} ORDER BY created_at, id"
        return map(self.among, batches(row["id"] for row in self._db.rows(sql, where.params)))

    def reassign(self, column: str, values: Iterable[str], to: str) -> None:
        """Put `to` wherever the column has one of the values."""
        for batch in batches(values):
            sql = f"UPDATE {self.name} SET {column} = ? WHERE {column} IN ({marks(batch)})"
            self._db.execute(sql, [to, *batch])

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

    def newest(self, **equal: object) -> R | None:
        """The newest of the few records that have these values."""
        # Given the bare column, SQLite walks a project's whole timeline to spare itself a sort.
        where = Where.of(since=None, table="", **equal)
        return next(iter(self._select(where, "ORDER BY created_at || '' DESC, id LIMIT 1")), None)

    def latest(
        self, limit: int, *, offset: int = 0, since: datetime | None = None, **equal: object
    ) -> list[R]:
        """A page of records, newest first."""
        return self._latest(Where.of(since=since, table="", **equal), limit, offset)

    def all(self, *, since: datetime | None = None, **equal: object) -> list[R]:
        """Every such record, oldest first."""
        return self._select(Where.of(since=since, table="", **equal), "ORDER BY created_at, id")

    def count(self, *, since: datetime | None = None, **equal: object) -> int:
        return self._count(Where.of(since=since, table="", **equal))

    def count_up_to(self, limit: int, *, project: str) -> int:
        """As `count`, at a cost that does not grow past `limit`."""
        some = f"SELECT 1 FROM {self.name} WHERE project = ? LIMIT {limit:d}"
        return int(self._db.rows(f"SELECT COUNT(*) AS n FROM ({some}) AS s", [project])[0]["n"])

    def _latest(self, where: Where, limit: int, offset: int = 0) -> list[R]:
        return self._select(
            where, f"ORDER BY created_at DESC, id LIMIT {limit:d} OFFSET {offset:d}"
        )

    def _count(self, where: Where) -> int:
        sql = f"SELECT COUNT(*) AS n FROM {self.name} WHERE {where.sql}"
        return int(self._db.rows(sql, where.params)[0]["n"])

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
