"""The schema, as numbered steps. A released step is never edited: a change is a new step."""

from importlib import import_module
from pathlib import Path

from sqlite_utils import Database, Migrations

from reflexion_store.errors import StoreError, refuse_newer

STEPS = {
    file.stem: import_module(f"{__name__}.{file.stem}").apply
    for file in sorted(Path(__file__).parent.glob("m*.py"))
}


def is_behind(db: Database, location: str) -> bool:
    """Whether steps are missing. It only reads, and refuses a database that is not ours to use."""
    with db.atomic():  # One snapshot, since another process may be migrating right now.
        applied = {step.name for step in _migrations().applied(db)}
        has_tables = bool(db.table_names())
    refuse_newer(location, applied - STEPS.keys())
    if has_tables and not applied:
        raise StoreError(
            f"{location} is another program's database and was left untouched. "
            "Set REFLEXION_DB to another path."
        )
    return applied != STEPS.keys()


def migrate(db: Database) -> None:
    """Apply the missing steps, as part of the caller's transaction."""
    _migrations().apply(db)


def _migrations() -> Migrations:
    migrations = Migrations("reflexion")
    for name, apply in STEPS.items():
        migrations(name=name)(apply)
    return migrations
