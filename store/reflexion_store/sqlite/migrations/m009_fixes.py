"""Fixes by cause and job, with how often they worked; and pinned lessons.

Each column has a default, so that a server of the release before can go on writing.
"""

from sqlite_utils import Database

TEXT, LIST = "TEXT NOT NULL DEFAULT ''", "TEXT NOT NULL DEFAULT '[]'"
ZERO, ONE = "INTEGER NOT NULL DEFAULT 0", "INTEGER NOT NULL DEFAULT 1"
COLUMNS = {
    "fixes": {
        "kind": "TEXT NOT NULL DEFAULT 'edit'",
        **dict.fromkeys(("cause", "family", "job"), TEXT),
        **dict.fromkeys(("adds", "drops", "conversations"), LIST),
        "worked": ONE,
        "failed": ZERO,
        "retired": ZERO,
        "needed_at": "TEXT",
    },
    "checks": {"job": TEXT, "causes": LIST, "tries": ONE},
    "failures": {"fix_id": "TEXT"},
    "lessons": {"pinned": ZERO, "source_id": "TEXT"},
}


def apply(db: Database) -> None:
    for table, columns in COLUMNS.items():
        for name, definition in columns.items():
            db.execute(f"ALTER TABLE {table} ADD COLUMN {name} {definition}")
    db.table("fixes").create_index(["family", "project"])
    db.table("fixes").create_index(["project", "created_at"])
    db.execute(
        "CREATE INDEX idx_failures_flaky ON failures (id) WHERE flaky = 1 AND fix_id IS NULL"
    )
