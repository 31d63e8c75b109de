"""What each cause cost an agent, what the agent was told, and whether that helped."""

from sqlite_utils import Database

from reflexion_store.sqlite.migrations.m001_reflections import RECORD


def apply(db: Database) -> None:
    texts = dict.fromkeys(("agent", "occasion", "cause", "failure_id", "advice"), str)
    numbers = ("repeated", "commands", "idle", "is_open", "passed", "shown", "helped", "baseline")
    struggles = db.table("struggles").create(
        {**RECORD, **texts, **dict.fromkeys(numbers, int)}, pk="id"
    )
    struggles.create_index(["project", "created_at"])
    struggles.create_index(["cause", "project"])
    struggles.create_index(["failure_id"])
    db.execute("CREATE INDEX idx_struggles_open ON struggles (occasion) WHERE is_open = 1")

    texts_added = db.table("additions").create(
        {**RECORD, "is_briefing": int, "characters": int}, pk="id"
    )
    texts_added.create_index(["project", "created_at"])
    db.table("fixes").create_index(["cause", "project"])
    db.execute("CREATE INDEX idx_failures_ended ON failures (id) WHERE flaky = 1 OR fix_id <> ''")
