"""What to tell a user about an error of SQLite's."""

import sqlite3
from pathlib import Path

from reflexion_store.advice import BUSY, UNKNOWN, unusable
from reflexion_store.errors import StoreError

# A -wal file that stays behind takes the last writes with it, and spoils a file put in its place.
DAMAGED = (
    "It is damaged, and was left as it is. Move it to another folder, with its -wal and -shm "
    "files. A new store then starts, which `reflexion import` can fill from a backup. If you have "
    "just put a copy in its place, stop every client and delete only the -wal and -shm files."
)
NO_DATABASE = f"{DAMAGED} If it never was a store, set REFLEXION_DB to another path."
UNWRITABLE = (
    "Make its folder and the files in it writable for you, or set REFLEXION_DB to another path."
)
FULL = "Free some disk space, then try again."
ADVICE = {
    sqlite3.SQLITE_BUSY: BUSY,
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_IOERR: "Check that the disk works and is not full, then try again.",
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: NO_DATABASE,
    sqlite3.SQLITE_READONLY: UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: UNWRITABLE,
}


def explain(error: sqlite3.Error, path: Path) -> StoreError:
    if str(error).startswith("Could not decode"):  # Python's own, which goes on to quote the text.
        return unusable(str(path), "a text in it is not UTF-8", DAMAGED)
    return unusable(str(path), str(error), ADVICE.get(code_of(error), UNKNOWN))


def is_damage(error: sqlite3.Error) -> bool:
    return code_of(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def code_of(error: BaseException) -> int:
    """The primary result code, without the detail that extended codes add in the high bits."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
