"""Decisions on patterns, accepted lessons, and the last mining of each scope."""

from sqlite_utils import Database

from reflexion_store.sqlite.migrations.m001_reflections import RECORD


def apply(db: Database) -> None:
    decisions = db.table("decisions").create(
        {**RECORD, "status": str, "lesson_id": str, "reflection_ids": str}, pk="id"
    )
    decisions.create_index(["project"])
    db.table("lessons").create(
        {**RECORD, "is_global": int, "text": str, "theme": str, "keywords": str, "roles": str},
        pk="id",
    )
    db.table("surveys").create({**RECORD, "occurrences": int, "patterns": str}, pk="id")
