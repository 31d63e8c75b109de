"""Connections to the SQLite file, and transactions on them."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlite_utils
import tenacity

from reflexion_store.database import Params, Row
from reflexion_store.errors import StoreError
from reflexion_store.sqlite.migrations import migrate

WAL_LIMIT_BYTES = 8 * 2**20

DAMAGED = "It was left as it is. Restore a backup, or move the file away to start a new store."
UNWRITABLE = (
    "Check the permissions of the file and its folder, or set REFLEXION_DB to another path."
)
ADVICE = {
    sqlite3.SQLITE_BUSY: "Another process is holding it. Try again, or stop that process.",
    sqlite3.SQLITE_FULL: "Free some disk space, then try again.",
    sqlite3.SQLITE_IOERR: "Check that the disk works and is not full, then try again.",
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: DAMAGED,
    sqlite3.SQLITE_READONLY: UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: UNWRITABLE,
}


class SqliteDatabase:
    """A pool of connections to one file in WAL mode, migrated to the current schema."""

    def __init__(self, path: Path, *, lock_timeout_s: float = 30) -> None:
        self._path = path.expanduser().absolute()
        self._lock_timeout_s = lock_timeout_s
        self._idle: list[sqlite_utils.Database] = []
        self._thread = threading.local()
        self._create_file()
        try:
            with self._connection() as db:
                migrate(db, self.location, before_writing=self._use_wal)
        except StoreError:
            self.close()
            raise

    @property
    def location(self) -> str:
        return str(self._path)

    def rows(self, sql: str, params: Params = ()) -> list[Row]:
        with self._connection() as db:
            cursor = db.conn.execute(sql, params)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def execute(self, sql: str, params: Params = ()) -> int:
        with self.transaction(), self._connection() as db:
            return db.conn.execute(sql, params).rowcount

    def execute_many(self, sql: str, params: Iterable[Params]) -> None:
        with self.transaction(), self._connection() as db:
            db.conn.executemany(sql, params)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._connection() as db:
            if db.conn.in_transaction:
                yield
                return
            # A deferred transaction that reads and then writes fails at once if another process
            # wrote in between. An immediate one waits its turn.
            db.conn.execute("BEGIN IMMEDIATE")
            yield
            db.conn.commit()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._connection() as db, db.atomic():
            yield

    def problems(self) -> list[str]:
        findings = [row["quick_check"] for row in self.rows("PRAGMA quick_check(10)")]
        return [] if findings == ["ok"] else findings

    def size_bytes(self) -> int:
        files = (self._path, self._path.with_name(f"{self._path.name}-wal"))
        return sum(file.stat().st_size for file in files if file.exists())

    def used_bytes(self) -> int:
        [row] = self.rows(
            "SELECT (page_count - freelist_count) * page_size AS used"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        return int(row["used"])

    def compact(self) -> None:
        with self._connection() as db:
            db.vacuum()
            db.conn.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _create_file(self) -> None:
        # SQLite would make the file world-readable. Its WAL files copy the mode given here.
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._path.exists():
                self._path.touch(mode=0o600)
        except OSError as error:
            reason = f"Cannot create the store at {self._path}: {error.strerror}."
            raise StoreError(f"{reason} {UNWRITABLE}") from error

    @contextmanager
    def _connection(self) -> Iterator[sqlite_utils.Database]:
        """The connection that this thread holds, else one from the pool."""
        if held := getattr(self._thread, "db", None):
            yield held
            return
        with self._explained():
            db = self._thread.db = self._take()
            try:
                yield db
            finally:
                self._thread.db = None
                db.conn.rollback()
                self._idle.append(db)

    def _take(self) -> sqlite_utils.Database:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        connection = sqlite3.connect(
            self._path, timeout=self._lock_timeout_s, check_same_thread=False
        )
        try:
            # In WAL mode, NORMAL survives any crash of a process without a flush per commit.
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(f"PRAGMA journal_size_limit = {WAL_LIMIT_BYTES}")
            connection.execute("PRAGMA secure_delete = FAST")
        except sqlite3.Error:
            connection.close()
            raise
        return sqlite_utils.Database(connection, execute_plugins=False)

    def _use_wal(self, db: sqlite_utils.Database) -> None:
        # Changing the journal mode ignores the busy timeout, so simultaneous first opens collide.
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: _code(error) == sqlite3.SQLITE_BUSY),
            wait=tenacity.wait_random(0.01, 0.05),
            stop=tenacity.stop_after_delay(self._lock_timeout_s),
            reraise=True,
        )
        retrying(db.enable_wal)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            advice = ADVICE.get(_code(error), "Run `reflexion doctor` to check it.")
            raise StoreError(f"Cannot use the store at {self._path}: {error}. {advice}") from error


def _code(error: BaseException) -> int:
    """The primary result code, without the detail that extended codes add in the high bits."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
