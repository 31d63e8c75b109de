"""Statements and transactions on a PostgreSQL database.

No setting, lock or prepared statement outlasts its transaction, because a pooler may hand the
server's connection to another application after each one.
"""

import math
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from itertools import count, islice
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.adapt import Transformer
from psycopg.pq import TransactionStatus

from reflexion_store.database import Params, Row
from reflexion_store.errors import BUSY, UNKNOWN, StoreError, unusable
from reflexion_store.postgres import space
from reflexion_store.postgres.migrations import migrate
from reflexion_store.postgres.pool import SCHEMA, Connection, PostgresPool, milliseconds
from reflexion_store.postgres.rounds import Rounds, Statement

T = TypeVar("T")

PIPELINE_ROWS, UNSENT_ROWS = 500, 20
FAR_S = 0.015
WRITE_LOCK = int.from_bytes(b"reflexio")
# A laptop that is shut in the middle of a write must not keep the whole team out.
ABANDONED_AFTER = "60s"

_LITERAL_OR_MARK = re.compile(r"'[^']*'|\?")

UNREACHABLE = "Check that the server is running, and the address and credentials in REFLEXION_DB."
IN_DOUBT = (
    "The connection was lost during the commit, so the write was saved whole or not at all. "
    "Look for it before you repeat it."
)
ADVICE: dict[type[psycopg.Error], str] = {
    errors.LockNotAvailable: BUSY,
    errors.TooManyConnections: "It is busy. Try again.",
    errors.DiskFull: "Free some disk space on the server, then try again.",
    errors.InsufficientPrivilege: "Connect as the role that owns the database.",
    errors.ReadOnlySqlTransaction: "Point REFLEXION_DB at a server that takes writes.",
    errors.ProgramLimitExceeded: "Use a shorter name for the project, the role or the task.",
    errors.OperationalError: UNREACHABLE,
}


class _Thread(threading.local):
    """What each thread holds during its transaction or snapshot."""

    def __init__(self) -> None:
        self.held: Connection | None = None
        self.unsent: list[Statement] = []
        """The writes that the server has not seen yet."""


class PostgresDatabase:
    """A pool of connections to one database, migrated to the current schema."""

    like = "ILIKE"

    def __init__(self, url: str, *, lock_timeout_s: float = 30) -> None:
        self._lock_timeout_s = lock_timeout_s
        self._pool = PostgresPool(url, timeout_s=lock_timeout_s)
        self.location = self._pool.location
        self._thread = _Thread()
        self._writing = threading.Lock()
        self._rounds: ContextVar[Rounds | None] = ContextVar("rounds", default=None)
        self._quickest_s = math.inf
        self._settings = (
            f"SET LOCAL search_path = {SCHEMA}; SET LOCAL jit = off;"
            f" SET LOCAL lock_timeout = {milliseconds(lock_timeout_s):d}"
        )
        try:
            migrate(self)
        except StoreError:
            self.close()
            raise

    @property
    def is_far(self) -> bool:
        return FAR_S < self._quickest_s < math.inf

    def add_settings(self, statements: str) -> None:
        """Begin every later transaction with these `SET LOCAL` statements too."""
        self._settings += f"; {statements}"

    def rows(self, sql: str, params: Params = ()) -> list[Row]:
        if self._thread.held:
            with self._explained():
                return self._execute(self._thread.held, sql, params).fetchall()
        if rounds := self._rounds.get():
            return rounds.rows(sql, params)
        return self._rows_of_each(None, [], [(sql, params)])[0]

    def together(self, *readers: Callable[[], Any]) -> list[Any]:
        if len(readers) < 2:
            return [reader() for reader in readers]
        if not self._thread.held and (rounds := self._rounds.get()):
            return rounds.run(readers)
        rounds = Rounds(partial(self._rows_of_each, self._thread.held, self._thread.unsent))
        token = self._rounds.set(rounds)
        try:
            return rounds.run(readers)
        finally:
            self._rounds.reset(token)

    def execute(self, sql: str, params: Params = ()) -> int:
        with self._writer() as connection:
            return self._execute(connection, sql, params).rowcount

    def execute_many(self, sql: str, params: Iterable[Params]) -> None:
        """A few rows wait, and go with the transaction's next statement or with its commit."""
        remaining, unsent = map(storable, params), self._thread.unsent
        with self._writer() as connection:
            while batch := list(islice(remaining, PIPELINE_ROWS)):
                if len(unsent) + len(batch) <= UNSENT_ROWS:
                    unsent.extend((sql, row) for row in batch)
                    continue
                if unsent:
                    _send(connection, unsent)
                *pipelined, last = batch
                if pipelined:
                    connection.cursor().executemany(numbered(sql), pipelined)
                # After a pipeline the server does not count us as idle, and would wait for ever.
                connection.execute(numbered(sql), last)

    def maintain(self, sql: str) -> None:
        """Run a statement that is safe to repeat, outside any transaction and the write lock.

        It has none of our settings, so it must name the schema of each table.
        """
        with self._explained():
            self._alone(lambda connection: connection.execute(sql))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._writer():
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        begin = (
            f"BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; {self._settings};"
            " SET LOCAL idle_in_transaction_session_timeout = 0"
        )
        with self._explained(), nullcontext() if self._thread.held else self._begun(begin):
            yield

    def is_replaced(self) -> bool:
        return False

    def problems(self) -> list[str]:
        """The server checks its pages as it reads them, but keeps quiet about a broken index."""
        rows = self.rows(
            "SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid"
            " WHERE relnamespace = ?::regnamespace AND NOT indisvalid",
            [SCHEMA],
        )
        return [
            f"The index {row['relname']} at {self.location} is invalid. "
            f"Run `REINDEX INDEX {SCHEMA}.{row['relname']}` there."
            for row in rows
        ]

    def size_bytes(self) -> int:
        return space.size_bytes(self)

    def used_bytes(self) -> int:
        return space.used_bytes(self)

    def compact(self) -> str:
        return space.compact(self, self.maintain)

    def close(self) -> None:
        self._pool.close()

    def _execute(self, connection: Connection, sql: str, params: Params) -> psycopg.Cursor[Row]:
        if self._thread.unsent:
            return _send(connection, self._thread.unsent, (sql, params)).set_result(-1)
        return connection.execute(numbered(sql), storable(params))

    def _rows_of_each(
        self, held: Connection | None, unsent: list[Statement], queries: list[Statement]
    ) -> list[list[Row]]:
        def read(connection: Connection) -> list[list[Row]]:
            # Outside a transaction, the statements of one message make a transaction of their own.
            settings = [] if held else [(self._settings, ())]
            cursor = _send(connection, unsent, *settings, *queries)
            return [cursor.set_result(at).fetchall() for at in range(-len(queries), 0)]

        with self._explained():
            return read(held) if held else self._alone(read)

    @contextmanager
    def _writer(self) -> Iterator[Connection]:
        with self._explained():
            if self._thread.held:
                yield self._thread.held
                return
            with self._turn() as begin, self._begun(begin) as connection:
                yield connection
                self._commit(connection)

    @contextmanager
    def _turn(self) -> Iterator[str]:
        """Writers of one process queue here, which leaves the other connections to its readers.

        Yields the statements that begin a write, and wait for other processes in the time left.
        """
        deadline = time.monotonic() + self._lock_timeout_s
        if not self._writing.acquire(timeout=self._lock_timeout_s):
            raise psycopg.errors.LockNotAvailable("other writes took too long")
        try:
            # Whoever has waited for the write lock must see what its last holder wrote.
            yield (
                f"BEGIN ISOLATION LEVEL READ COMMITTED; {self._settings};"
                f" SET LOCAL lock_timeout = {milliseconds(deadline - time.monotonic()):d};"
                f" SET LOCAL idle_in_transaction_session_timeout = '{ABANDONED_AFTER}';"
                f" SELECT pg_advisory_xact_lock({WRITE_LOCK:d})"
            )
        finally:
            self._writing.release()

    @contextmanager
    def _begun(self, begin: str) -> Iterator[Connection]:
        """This thread's connection, in a transaction that is rolled back unless it is committed."""
        connection, _ = self._start(lambda connection: connection.execute(begin))
        self._thread.held = connection
        try:
            yield connection
        finally:
            self._thread.held = None
            self._thread.unsent.clear()
            self._release(connection)

    def _commit(self, connection: Connection) -> None:
        # PostgreSQL would answer this COMMIT by rolling back, with no error.
        if connection.info.transaction_status is not TransactionStatus.INTRANS:
            raise psycopg.errors.InFailedSqlTransaction("a part of the write failed")
        try:
            _send(connection, self._thread.unsent, ("COMMIT", ()))
        except psycopg.Error as error:
            if connection.broken:
                raise explain(error, self.location, IN_DOUBT) from error
            raise

    def _alone(self, step: Callable[[Connection], T]) -> T:
        connection, result = self._start(step)
        self._release(connection)
        return result

    def _start(
        self, step: Callable[[Connection], T], *, retry: bool = True
    ) -> tuple[Connection, T]:
        """Take a connection and run a step that writes nothing.

        Only this finds out that an idle connection has died, and only this is ever tried twice.
        """
        connection = self._pool.take()
        try:
            began, result = time.monotonic(), step(connection)
            self._quickest_s = min(self._quickest_s, time.monotonic() - began)
        except BaseException as error:
            has_died = connection.broken and isinstance(error, psycopg.Error)
            self._release(connection)
            if not (has_died and retry):
                raise
            return self._start(step, retry=False)
        return connection, result

    def _release(self, connection: Connection) -> None:
        try:
            with suppress(psycopg.Error):  # The pool then closes it, which also rolls back.
                connection.rollback()
        finally:
            self._pool.give_back(connection)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise explain(error, self.location) from error


def _send(connection: Connection, unsent: list[Statement], *more: Statement) -> psycopg.Cursor[Row]:
    """Several statements in one message, which can take no parameters: psycopg quotes them."""
    statements = [_inlined(connection, *each) for each in (*unsent, *more)]
    unsent.clear()
    return connection.execute(";\n".join(statements).encode(), prepare=False)


def _inlined(connection: Connection, sql: str, params: Params) -> str:
    quote = Transformer(connection).as_literal
    values = ("NULL" if each is None else quote(each).decode() for each in storable(params))
    return _LITERAL_OR_MARK.sub(lambda it: next(values) if it[0] == "?" else it[0], sql)


@lru_cache(maxsize=512)
def numbered(sql: str) -> str:
    """With $1, $2... for each `?` outside quotes."""
    numbers = count(1)
    return _LITERAL_OR_MARK.sub(lambda it: f"${next(numbers)}" if it[0] == "?" else it[0], sql)


def storable(params: Params) -> list[object]:
    """PostgreSQL's text cannot hold NUL, not even in a value that is only looked for."""
    return [each.replace("\0", "\ufffd") if isinstance(each, str) else each for each in params]


def explain(error: psycopg.Error, location: str, advice: str | None = None) -> StoreError:
    # The first line only: the details that follow quote the statement's values.
    reason = error.diag.message_primary or str(error).partition("\n")[0]
    known = (text for kind, text in ADVICE.items() if isinstance(error, kind))
    return unusable(location, " ".join(reason.split()).rstrip("."), advice or next(known, UNKNOWN))
