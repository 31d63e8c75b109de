"""Pieces of the SQL that every backend shares."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from enum import Enum
from typing import NamedTuple

from pydantic_core import to_json

from reflexion_store.database import Params

BATCH = 500
"""How many ids go into one statement, well below any backend's limit on parameters."""


class Where(NamedTuple):
    """A condition with its parameters."""

    sql: str = "1 = 1"
    params: Params = ()

    @classmethod
    def of(cls, *, since: datetime | None = None, table: str = "", **equal: object) -> "Where":
        """Columns with the given values. One that is None is left open."""
        prefix = f"{table}." if table else ""
        where = cls()
        for column, value in equal.items():
            if value is not None:
                where = where.also(f"{prefix}{column} = ?", value)
        return where.also(f"{prefix}created_at >= ?", since) if since else where

    @classmethod
    def batches(cls, column: str, values: Iterable[str]) -> Iterator["Where"]:
        """The column has one of any number of values. Each condition takes a batch of them."""
        return (cls(f"{column} IN ({marks(batch)})", batch) for batch in batches(values))

    def also(self, sql: str, *params: object) -> "Where":
        return Where(f"{self.sql} AND {sql}", [*self.params, *map(to_column, params)])


def to_column(value: object) -> object:
    """A value as every backend keeps it. Times are UTC text of one length, so that they sort."""
    if type(value) is str:  # Most are, and each case below costs a call.
        return value
    match value:
        case Enum():
            return value.value
        case bool():
            return int(value)
        case datetime():
            return value.astimezone(UTC).isoformat(timespec="microseconds")
        case list() | dict():
            return to_json(value).decode()
    return value


def marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def batches(values: Iterable[str]) -> Iterator[list[str]]:
    distinct = list(dict.fromkeys(values))
    return (distinct[start : start + BATCH] for start in range(0, len(distinct), BATCH))
