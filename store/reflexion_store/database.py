"""The interface that a database backend implements.

Tables are written once, in the SQL that SQLite and PostgreSQL share. A backend brings what
differs: connections, a dialect for migrations, and the index that finds candidates for a search.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

Row = dict[str, Any]
Params = Sequence[object]


class Database(Protocol):
    """Safe to share between threads. Placeholders are `?`. Failures raise `StoreError`."""

    @property
    def location(self) -> str:
        """Where the data is, fit to be shown: it never holds a password."""

    @property
    def is_far(self) -> bool:
        """Whether each statement costs a wait for the network that a person would notice."""

    @property
    def like(self) -> str:
        """The operator that matches a pattern in any case."""

    def rows(self, sql: str, params: Params = ()) -> list[Row]: ...

    def together(self, *readers: Callable[[], Any]) -> list[Any]:
        """The results of functions that only read, and that wait for no lock of each other's.

        Over a network, they share their round trips.
        """

    def execute(self, sql: str, params: Params = ()) -> int:
        """Run a statement, and return how many rows it changed."""

    def execute_many(self, sql: str, params: Iterable[Params]) -> None: ...

    def transaction(self) -> AbstractContextManager[None]:
        """Make this thread's statements atomic, and keep other writers out. It can be nested."""

    def snapshot(self) -> AbstractContextManager[None]:
        """Make this thread's reads see the store as it was at one moment, holding nobody up."""

    def is_replaced(self) -> bool:
        """Whether the location no longer holds the store that was opened."""

    def problems(self) -> list[str]:
        """What an integrity check finds, each with what to do about it."""

    def size_bytes(self) -> int: ...

    def used_bytes(self) -> int:
        """The room that live rows take, as this thread's transaction sees them."""

    def compact(self) -> str | None:
        """Give the space of deleted rows back to the file system, and their text with it.

        Where some of that text may be left, return a note that says where.
        """

    def close(self) -> None: ...
