"""The person's rules: what they said, and the acts before which a lesson comes up."""

from sqlite_utils import Database

from reflexion_store.sqlite.migrations.m009_fixes import LIST, TEXT, ZERO

COLUMNS = {"before": LIST, "said": TEXT, "said_at": "TEXT", "said_again": ZERO, "author": TEXT}


def apply(db: Database) -> None:
    for name, definition in COLUMNS.items():
        db.execute(f"ALTER TABLE lessons ADD COLUMN {name} {definition}")
