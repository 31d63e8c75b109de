"""One ledger of what agents were told, in place of three records of it; and pins that follow."""

from sqlite_utils import Database

from reflexion_store.sqlite.migrations.m001_reflections import RECORD
from reflexion_store.sqlite.migrations.m009_fixes import TEXT, ZERO

TEXTS = ("lesson_id", "occasion", "agent", "moment", "key", "failure_id", "struggle_id", "applied")
NUMBERS = ("characters", "on_trial", "passed")
INTO = f"INSERT INTO showings ({', '.join([*RECORD, *TEXTS, *NUMBERS])}) SELECT"
STEPS = (
    f"""{INTO} id, project, created_at, '', '', '', IIF(is_briefing, 'briefing', 'failure'), '', '',
        '', 'unknown', characters, 0, 0 FROM additions""",
    f"""{INTO} id, project, created_at, reflection_id, occasion, '', 'failure', '', failure_id, '',
        IIF(helped, 'yes', 'unknown'), 0, 1, helped FROM (SELECT *, EXISTS (SELECT 1 FROM events h
        WHERE h.kind = 'helped' AND h.failure_id = e.failure_id
        AND h.reflection_id = e.reflection_id) AS helped FROM events e WHERE kind = 'shown')""",
    f"""{INTO} g.id || ' ' || a.value, project, created_at, a.value, occasion, agent, 'failure', '',
        failure_id, g.id, IIF(helped, 'yes', 'unknown'), 0, 0, passed
        FROM struggles g, json_each(g.advice) a WHERE NOT EXISTS (SELECT 1 FROM events e
        WHERE e.kind = 'shown' AND e.failure_id = g.failure_id AND e.reflection_id = a.value)""",
    "DELETE FROM events WHERE kind = 'shown'",
    "DROP TABLE additions",
    f"ALTER TABLE fixes ADD COLUMN wording {TEXT}",
    f"ALTER TABLE lessons ADD COLUMN disputed {ZERO}",
    "ALTER TABLE lessons ADD COLUMN follows_source INTEGER",
    "INSERT INTO upgrade SELECT '' FROM lessons WHERE source_id <> '' LIMIT 1",
)


def apply(db: Database) -> None:
    columns = {**RECORD, **dict.fromkeys(TEXTS, str), **dict.fromkeys(NUMBERS, int)}
    showings = db.table("showings").create(columns, pk="id")
    for index in (["project", "created_at"], ["lesson_id"], ["occasion"], ["failure_id"]):
        showings.create_index(index)
    for step in STEPS:
        db.execute(step)
    db.execute("ALTER TABLE struggles DROP COLUMN advice")
