"""A lesson can be retired, as a reflection and a fix can."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.table("lessons").add_column("retired", int, not_null_default=0)
