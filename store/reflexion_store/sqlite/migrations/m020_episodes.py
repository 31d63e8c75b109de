"""Episodes, and what became of asking a model about a cause."""

from sqlite_utils import Database

from reflexion_store.sqlite.migrations.m001_reflections import RECORD
from reflexion_store.sqlite.migrations.m009_fixes import TEXT


def apply(db: Database) -> None:
    texts = dict.fromkeys(("occasion", "cause", "failure_id", "steps", "stored_at"), str)
    episodes = db.table("episodes").create({**RECORD, **texts, "passed": int}, pk="id")
    for index in (["project", "created_at"], ["occasion"], ["failure_id"]):
        episodes.create_index(index)
    db.execute(f"ALTER TABLE struggles ADD COLUMN inquiry {TEXT}")
    db.execute(f"ALTER TABLE failures ADD COLUMN declined {TEXT}")
