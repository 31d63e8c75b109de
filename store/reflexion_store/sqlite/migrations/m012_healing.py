"""What a task's healer is doing, and when it last said so."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.table("tasks").add_column("phase", str).add_column("alive_at", str)
    db.execute("CREATE INDEX idx_tasks_alive ON tasks (alive_at) WHERE alive_at IS NOT NULL")
