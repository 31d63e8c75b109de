"""Runs, the checks that are watched, the fixes that they find, and reflections' stories."""

from sqlite_utils import Database

from reflexion_store.sqlite.migrations.m001_reflections import ORIGIN, RECORD


def apply(db: Database) -> None:
    runs = db.table("runs").create(
        {
            **RECORD,
            **ORIGIN,
            "task_id": str,
            "failure_id": str,
            "exit_code": int,
            "duration_ms": int,
            "timed_out": int,
            "heat": float,
            "folder": str,
            "command": str,
            "signals": str,
        },
        pk="id",
    )
    runs.create_index(["created_at"])
    runs.create_index(["project", "created_at"])
    runs.create_index(["task_id"])

    checks = db.table("checks").create(
        {
            **RECORD,
            "agent": str,
            "folder": str,
            "command": str,
            "failure_id": str,
            "signature": str,
            "tests": int,
            "snapshot": str,
        },
        pk="id",
    )
    checks.create_index(["project", "agent"])

    changes = db.table("changes").create(
        {**RECORD, "agent": str, "path": str, "command": str}, pk="id"
    )
    changes.create_index(["project", "created_at"])

    fixes = db.table("fixes").create(
        {
            **RECORD,
            "failure_id": str,
            "signature": str,
            "run_id": str,
            "commands": str,
            "files": str,
            "diff": str,
        },
        pk="id",
    )
    fixes.create_index(["failure_id"])
    fixes.create_index(["project", "signature"])

    events = db.table("events").create(
        {
            **RECORD,
            "reflection_id": str,
            "kind": str,
            "failure_id": str,
            "occasion": str,
            "state": str,
            "cause": str,
        },
        pk="id",
    )
    events.create_index(["reflection_id", "created_at"])
    events.create_index(["failure_id"])
