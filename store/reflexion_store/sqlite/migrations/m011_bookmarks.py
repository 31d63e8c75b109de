"""How far each conversation has been followed, so that nothing in its log is learned twice."""

from sqlite_utils import Database

from reflexion_store.sqlite.migrations.m001_reflections import RECORD


def apply(db: Database) -> None:
    db.table("bookmarks").create({**RECORD, "place": str, "heard": str}, pk="id")
