"""The ids of deleted lessons, which no other lesson may be given."""

from sqlite_utils import Database

from reflexion_store.sqlite.migrations.m001_reflections import RECORD


def apply(db: Database) -> None:
    db.table("erased_lessons").create(RECORD, pk="id")
