"""Which backend a location names. Only that one is imported, as start-up time counts."""

import re
from pathlib import Path

from reflexion_store.database import Database
from reflexion_store.errors import StoreError
from reflexion_store.search.index import Index

# Taken for a path, any of these would become a new SQLite file with a password in its name.
_NO_PATH = re.compile(r"://|^\W*postgres(ql)?:|(^|[\s;])(host|dbname|password) ?=", re.IGNORECASE)


def connect(location: str, *, lock_timeout_s: float = 30) -> tuple[Database, Index]:
    if location.lower().startswith(("postgresql://", "postgres://")):
        return _postgres(location, lock_timeout_s)
    if _NO_PATH.search(location):
        raise StoreError(
            "REFLEXION_DB names no store. Set it to a file's path, "
            "or to a URL that starts with postgresql://."
        )
    return _sqlite(Path(location), lock_timeout_s)


def _sqlite(path: Path, lock_timeout_s: float) -> tuple[Database, Index]:
    from reflexion_store.sqlite.database import SqliteDatabase
    from reflexion_store.sqlite.index import SqliteIndex

    db = SqliteDatabase(path, lock_timeout_s=lock_timeout_s)
    return db, SqliteIndex(db)


def _postgres(url: str, lock_timeout_s: float) -> tuple[Database, Index]:
    try:
        from reflexion_store.postgres.database import PostgresDatabase
        from reflexion_store.postgres.index import PostgresIndex
    except ImportError as error:
        raise StoreError(
            "REFLEXION_DB names a PostgreSQL database, but its driver is not installed. "
            "Install Reflexion with the extra: `pip install 'reflexion-mcp[postgres]'`."
        ) from error

    db = PostgresDatabase(url, lock_timeout_s=lock_timeout_s)
    return db, PostgresIndex(db)
