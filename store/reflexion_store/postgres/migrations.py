"""Applies the schema's steps to a PostgreSQL database."""

import re

from reflexion_store import migrations
from reflexion_store.database import Database
from reflexion_store.errors import StoreError, refuse_newer
from reflexion_store.postgres.pool import SCHEMA

TYPES = {"TEXT": "string", "INTEGER": "bigint", "REAL": "double precision", "BLOB": "bytea"}


def migrate(db: Database) -> None:
    """Apply the missing steps in one transaction. An up-to-date store is only read."""
    if not _missing(db):
        return
    with db.transaction():
        missing = _missing(db)  # Another process may have had the lock first.
        if len(missing) == len(migrations.STEPS):
            _prepare(db)
        for name in missing:
            db.execute(_translated(";\n".join(migrations.statements(name, "PostgreSQL"))))
            db.execute("INSERT INTO _migrations (name) VALUES (?)", [name])


def _translated(sql: str) -> str:
    """With PostgreSQL's types. It also names the indexes itself, as it did in every release."""
    sql = re.sub(r"INDEX \w+\s+ON", "INDEX ON", sql)
    return re.sub(rf"\b({'|'.join(TYPES)})\b", lambda found: TYPES[found[0]], sql)


def _missing(db: Database) -> list[str]:
    rows = db.rows(
        "SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE nspname = ? AND relkind = 'r'",
        [SCHEMA],
    )
    if not rows:
        return list(migrations.STEPS)
    if {"relname": "_migrations"} not in rows:
        raise StoreError(
            f"The schema `{SCHEMA}` at {db.location} is another program's and was left untouched. "
            "Set REFLEXION_DB to another database."
        )
    applied = {row["name"] for row in db.rows(f"SELECT name FROM {SCHEMA}._migrations")}
    refuse_newer(db.location, applied - migrations.STEPS.keys())
    return [name for name in migrations.STEPS if name not in applied]


def _prepare(db: Database) -> None:
    [found] = db.rows(
        "SELECT getdatabaseencoding() AS encoding,"
        " EXISTS (SELECT FROM pg_namespace WHERE nspname = ?) AS has_schema",
        [SCHEMA],
    )
    if found["encoding"] != "UTF8":
        raise StoreError(
            f"The database at {db.location} is encoded as {found['encoding']}, which cannot hold "
            "every text. Make one with `createdb --encoding UTF8 --template template0`."
        )
    # IF NOT EXISTS would ask for the right to create it even where it has been made for us.
    if not found["has_schema"]:
        db.execute(f"CREATE SCHEMA {SCHEMA}")
    db.execute(
        "CREATE TABLE _migrations (name text PRIMARY KEY, applied_at timestamptz DEFAULT now())"
    )
