"""The format of each entry of the index. An earlier release names none, so its entries get 1."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.table("search_entries").add_column("format", int, not_null_default=1).create_index(
        ["format"]
    )
