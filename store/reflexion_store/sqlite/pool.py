"""Connections, opened when they are first needed and then kept."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Literal
from urllib.parse import quote

import sqlite_utils

from reflexion_store.sqlite.files import Files

WAL_LIMIT_BYTES = 8 * 2**20
SETTINGS = {
    # In WAL mode, NORMAL survives any crash of a process without a flush per commit.
    "synchronous": "NORMAL",
    "journal_size_limit": WAL_LIMIT_BYTES,
    "secure_delete": "FAST",
}


class SqlitePool:
    def __init__(self, files: Files, *, timeout_s: float) -> None:
        self._files = files
        self._timeout_s = timeout_s
        self._idle: list[sqlite_utils.Database] = []

    @contextmanager
    def connection(self) -> Iterator[sqlite_utils.Database]:
        """Whatever is not committed by the end is rolled back."""
        idle = self._idle_one()
        db = idle or sqlite_utils.Database(self._connect("rw"), execute_plugins=False)
        try:
            if not idle:
                for name, value in SETTINGS.items():
                    db.conn.execute(f"PRAGMA {name} = {value}")
            yield db
        finally:
            db.conn.rollback()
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

    def _idle_one(self) -> sqlite_utils.Database | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _connect(self, mode: Literal["rw", "ro"]) -> sqlite3.Connection:
        """Neither mode creates a file in place of one that was moved away."""
        uri = f"file:{quote(os.fsencode(self._files.main), safe='')}?mode={mode}"
        return sqlite3.connect(uri, uri=True, timeout=self._timeout_s, check_same_thread=False)
