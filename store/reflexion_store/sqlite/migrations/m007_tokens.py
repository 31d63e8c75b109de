"""Bearer tokens."""

from sqlite_utils import Database

from reflexion_store.sqlite.migrations.m001_reflections import RECORD


def apply(db: Database) -> None:
    tokens = db.table("tokens").create(
        {**RECORD, "name": str, "digest": str, "read_only": int}, pk="id"
    )
    tokens.create_index(["name"], unique=True)
    tokens.create_index(["digest"], unique=True)
