"""The names that projects had before a rename or a merge."""

from sqlite_utils import Database

from reflexion_store.sqlite.migrations.m001_reflections import RECORD


def apply(db: Database) -> None:
    db.table("aliases").create(RECORD, pk="id").create_index(["project"])
