"""The schema, as numbered steps. A released step is never edited: a change is a new step."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from sqlite_utils import Database, Migrations

from reflexion_store.errors import StoreError

STEPS = {
    file.stem: import_module(f"{__name__}.{file.stem}").apply
    for file in sorted(Path(__file__).parent.glob("m*.py"))
}


def migrate(db: Database, location: str, *, before_writing: Callable[[Database], None]) -> None:
    """Apply the missing steps in one transaction. An up-to-date store is only read."""
    migrations = Migrations("reflexion")
    for name, apply in STEPS.items():
        migrations(name=name)(apply)

    with db.atomic():  # One snapshot, since another process may be migrating right now.
        applied = {step.name for step in migrations.applied(db)}
        has_tables = bool(db.table_names())
    if unknown := applied - STEPS.keys():
        raise StoreError(
            f"The store at {location} was written by a newer Reflexion (it has {max(unknown)}) "
            "and was left untouched. Upgrade reflexion-mcp."
        )
    if has_tables and not applied:
        raise StoreError(
            f"{location} is another program's database and was left untouched. "
            "Set REFLEXION_DB to another path."
        )
    if applied != STEPS.keys():
        before_writing(db)
        db.execute("BEGIN IMMEDIATE")
        migrations.apply(db)
        db.commit()
