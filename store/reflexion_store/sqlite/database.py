"""Connections, statements and transactions on a SQLite file.

Before 3.51.3, SQLite loses commits if a write restarts the WAL just as a checkpoint begins. So
automatic checkpoints are off, and ours run only while the write lock is held. The one that SQLite
runs on closing is safe: it needs an exclusive lock, which only the file's last connection gets.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from reflexion_store import migrations
from reflexion_store.database import Params, Row
from reflexion_store.errors import StoreError, unusable
from reflexion_store.sqlite.files import DAMAGED, Files, code_of, explain, is_damage

NOT_COMPACTED = "Deleted text stays in the store's files until `reflexion prune` compacts them."

WAL_LIMIT_BYTES = 4 * 2**20
WAL_HEADERS_BYTES = 32 + 24
"""The size of a WAL's own header, and of the one before its first page."""
SETTINGS = {
    # In WAL mode, NORMAL survives any crash of a process without a flush per commit.
    "synchronous": "NORMAL",
    "wal_autocheckpoint": 0,
    "journal_size_limit": WAL_LIMIT_BYTES,
    "secure_delete": "FAST",
    "recursive_triggers": "ON",
}


class SqliteDatabase:
    """A pool of connections to one file in WAL mode, migrated to the current schema."""

    is_far = False
    like = "LIKE"

    def __init__(self, path: Path, *, lock_timeout_s: float = 30) -> None:
        self._files = Files(path.expanduser().absolute())
        self._files.prepare()
        self._identity = self._files.identity()
        self._lock_timeout_s = lock_timeout_s
        self._pool = SqlitePool(self._files, timeout_s=lock_timeout_s)
        self._thread = threading.local()
        try:
            if not self._is_up_to_date():
                self._upgrade()
            self._refuse_an_older_copy()
        except StoreError:
            self.close()
            raise

    @property
    def location(self) -> str:
        return str(self._files.main)

    def rows(self, sql: str, params: Params = ()) -> list[Row]:
        with self._connection() as db:
            cursor = db.execute(sql, params)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def together(self, *readers: Callable[[], Any]) -> list[Any]:
        return [reader() for reader in readers]

    def execute(self, sql: str, params: Params = ()) -> int:
        with self._writing() as db:
            return db.execute(sql, params).rowcount

    def execute_many(self, sql: str, params: Iterable[Params]) -> None:
        with self._writing() as db:
            db.executemany(sql, params)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._writing():
            yield

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        if (held := getattr(self._thread, "db", None)) and held.in_transaction:
            yield held
            return
        with self._connection() as db:
            self._require_sound()
            self._begin(db, wal_limit_bytes=WAL_LIMIT_BYTES)
            yield db
            db.commit()

    def _begin(self, db: sqlite3.Connection, *, wal_limit_bytes: int) -> None:
        """Take the write lock. A WAL that is over the limit is first copied into the file."""
        # A deferred transaction that reads and then writes fails at once if another process
        # wrote in between. An immediate one waits its turn.
        db.execute("BEGIN IMMEDIATE")
        if self._files.wal_bytes() > wal_limit_bytes and self._checkpoint():
            # Only a transaction that begins after the checkpoint can restart the WAL.
            db.rollback()
            db.execute("BEGIN IMMEDIATE")

    def _checkpoint(self) -> bool:
        """Whether the whole WAL was copied. The caller holds the write lock, on its connection."""
        # On a full disk the WAL keeps what could not be copied, and the next write tries again.
        with suppress(sqlite3.OperationalError), self._pool.connection() as other:
            is_busy, frames, copied = other.execute("PRAGMA wal_checkpoint").fetchone()
            return bool(frames == copied and not is_busy)
        return False

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._connection() as db:
            if db.in_transaction:
                yield
            else:
                db.execute("BEGIN")
                yield
                db.commit()

    def is_replaced(self) -> bool:
        return self._files.identity() != self._identity

    def problems(self) -> list[str]:
        [row] = self.rows("PRAGMA integrity_check(1)")
        if row["integrity_check"] == "ok":
            return []
        self._mark_damaged()
        return [str(unusable(self.location, row["integrity_check"].splitlines()[-1], DAMAGED))]

    def size_bytes(self) -> int:
        return self._files.size_bytes()

    def used_bytes(self) -> int:
        [row] = self.rows(
            "SELECT (page_count - freelist_count) * page_size AS used"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        return int(row["used"])

    def compact(self) -> str | None:
        try:
            with self._connection() as db:
                self._require_sound()
                db.execute("VACUUM")
                is_emptied = self._empty_wal(db)
        except StoreError as error:  # The deletion is committed, and must not seem to have failed.
            return f"{NOT_COMPACTED} {error}"
        return None if is_emptied else f"{NOT_COMPACTED} Another process is reading them now."

    def _empty_wal(self, db: sqlite3.Connection) -> bool:
        """Restart the WAL with a write that changes nothing. False if readers keep it in use.

        `wal_checkpoint(TRUNCATE)` will not do: if it cannot get the write lock, it goes on without.
        """
        deadline = time.monotonic() + self._lock_timeout_s
        [page_bytes] = db.execute("PRAGMA page_size").fetchone()
        db.execute("PRAGMA journal_size_limit = 0")
        try:
            while True:
                self._begin(db, wal_limit_bytes=0)
                db.execute("PRAGMA user_version = 0")
                db.commit()
                is_emptied: bool = self._files.wal_bytes() <= WAL_HEADERS_BYTES + page_bytes
                if is_emptied or time.monotonic() > deadline:
                    return is_emptied
                time.sleep(0.05)
        finally:
            db.execute(f"PRAGMA journal_size_limit = {WAL_LIMIT_BYTES}")

    def close(self) -> None:
        self._pool.close()

    def _refuse_an_older_copy(self) -> None:
        """SQLite lays a WAL over whatever file it finds, and notices only at a missing page."""
        if self._files.is_newer_than_wal() and (problems := self.problems()):
            raise StoreError(problems[0])

    def _is_up_to_date(self) -> bool:
        """Whether the file is in WAL mode, and has had exactly our migrations."""
        if not self.rows("SELECT 1 FROM sqlite_master WHERE name = '_sqlite_migrations'"):
            return False
        applied = self.rows("SELECT name FROM _sqlite_migrations WHERE migration_set = 'reflexion'")
        is_wal = self.rows("PRAGMA journal_mode") == [{"journal_mode": "wal"}]
        return is_wal and {row["name"] for row in applied} == migrations.STEPS.keys()

    def _upgrade(self) -> None:
        # sqlite-utils imports numpy and pandas, so only a store that needs it pays for it.
        import tenacity
        from sqlite_utils import Database

        from reflexion_store.sqlite.migrations import is_behind, migrate

        # Changing the journal mode ignores the busy timeout, so simultaneous first opens collide.
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: code_of(error) == sqlite3.SQLITE_BUSY),
            wait=tenacity.wait_random(0.01, 0.05),
            stop=tenacity.stop_after_delay(self._lock_timeout_s),
            reraise=True,
        )
        with self._connection() as connection:
            db = Database(connection, execute_plugins=False)
            has_steps_missing = is_behind(db, self.location)
            retrying(db.enable_wal)
            if has_steps_missing:
                with self.transaction():
                    migrate(db)

    def _require_sound(self) -> None:
        """A write to a damaged file can overwrite what could still have been rescued."""
        if not self._files.damage_mark.exists():
            return
        if problems := self.problems():
            raise StoreError(problems[0])
        with suppress(OSError):
            self._files.damage_mark.unlink()

    def _mark_damaged(self) -> None:
        with suppress(OSError):
            self._files.damage_mark.touch(mode=0o600)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """The connection that this thread holds, else one from the pool."""
        if held := getattr(self._thread, "db", None):
            yield held
            return
        try:
            with self._pool.connection() as db:
                self._thread.db = db
                yield db
        except sqlite3.Error as error:
            if is_damage(error):
                self._mark_damaged()
            # A connection remembers what it met, such as a read-only file, after that is mended.
            self._pool.close()
            raise explain(error, self._files.main) from error
        finally:
            self._thread.db = None


class SqlitePool:
    """Connections, opened when they are first needed and then kept."""

    def __init__(self, files: Files, *, timeout_s: float) -> None:
        self._files = files
        self._timeout_s = timeout_s
        self._idle: list[sqlite3.Connection] = []

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """Whatever is not committed by the end is rolled back."""
        idle = self._idle_one()
        db = idle or self._connect("rw")
        try:
            if not idle:
                for name, value in SETTINGS.items():
                    db.execute(f"PRAGMA {name} = {value}")
            yield db
        finally:
            db.rollback()
            self._idle.append(db)

    def close(self) -> None:
        with ExitStack() as stack:
            if self._idle and self._files.damage_mark.exists():
                # The last connection to close copies the WAL into the file, unless it cannot write.
                with suppress(sqlite3.Error):
                    reader = stack.enter_context(closing(self._connect("ro")))
                    reader.execute("PRAGMA schema_version")
            while db := self._idle_one():
                db.close()

    def _idle_one(self) -> sqlite3.Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _connect(self, mode: Literal["rw", "ro"]) -> sqlite3.Connection:
        """Neither mode creates a file in place of one that was moved away."""
        uri = f"file:{quote(os.fsencode(self._files.main), safe='')}?mode={mode}"
        return sqlite3.connect(uri, uri=True, timeout=self._timeout_s, check_same_thread=False)
