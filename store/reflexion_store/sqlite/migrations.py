"""Applies the schema's steps to a SQLite file."""

from sqlite_utils import Database, Migrations

from reflexion_store import migrations
from reflexion_store.errors import StoreError, refuse_newer

NAME = "reflexion"


def is_behind(db: Database, location: str) -> bool:
    """Whether steps are missing. It only reads, and refuses a database that is not ours to use."""
    with db.atomic():  # One snapshot, since another process may be migrating right now.
        applied = {step.name for step in Migrations(NAME).applied(db)}
        has_tables = bool(db.table_names())
    refuse_newer(location, applied - migrations.STEPS.keys())
    if has_tables and not applied:
        raise StoreError(
            f"{location} is another program's database and was left untouched. "
            "Set REFLEXION_DB to another path."
        )
    return applied != migrations.STEPS.keys()


def migrate(db: Database) -> None:
    """Apply the missing steps, as part of the caller's transaction."""
    steps = Migrations(NAME)
    for name in migrations.STEPS:

        @steps(name=name)
        def apply(db: Database, step: str = name) -> None:
            for statement in migrations.statements(step, "SQLite"):
                db.execute(statement)

    steps.apply(db)
