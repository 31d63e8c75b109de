"""What hooks remember within a conversation."""

from sqlite_utils import Database

from reflexion_store.sqlite.migrations.m001_reflections import RECORD


def apply(db: Database) -> None:
    memos = db.table("memos").create(
        {**RECORD, "conversation": str, "kind": str, "subject": str, "value": str}, pk="id"
    )
    memos.create_index(["conversation", "kind", "subject"])
    memos.create_index(["created_at"])
