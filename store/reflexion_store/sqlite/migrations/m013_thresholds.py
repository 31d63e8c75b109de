"""The confidence that a pattern had when a person decided on it."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.table("decisions").add_column("confidence", float)
