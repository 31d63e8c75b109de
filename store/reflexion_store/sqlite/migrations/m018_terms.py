"""The terms on which each fix is offered, and the evidence that they rest on."""

from sqlite_utils import Database

from reflexion_store.sqlite.migrations.m009_fixes import LIST, TEXT, ZERO

COLUMNS = {
    "fixes": {"terms": TEXT, "needs": LIST, "checkout": TEXT, "misses": ZERO, "used_at": "TEXT"},
    "checks": {"first_failed_at": "TEXT", "is_unsandboxed": ZERO},
    "changes": {"failed_job": TEXT},
}


def apply(db: Database) -> None:
    for table, columns in COLUMNS.items():
        for name, definition in columns.items():
            db.execute(f"ALTER TABLE {table} ADD COLUMN {name} {definition}")
    db.table("fixes").create_index(["terms", "project", "job"])
    db.execute("DROP INDEX idx_fixes_family_project")
    db.execute("DROP INDEX idx_failures_flaky")
    db.execute("CREATE TABLE upgrade (place TEXT NOT NULL)")
    db.execute("INSERT INTO upgrade SELECT '' FROM failures LIMIT 1")
