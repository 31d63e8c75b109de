"""Tasks, their attempts, and reviews at gates."""

from sqlite_utils import Database

from reflexion_store.sqlite.migrations.m001_reflections import ORIGIN, RECORD


def apply(db: Database) -> None:
    tasks = db.table("tasks").create(
        {
            **RECORD,
            **ORIGIN,
            "conversation": str,
            "parent_id": str,
            "status": str,
            "attempts": int,
            "earlier_attempts": int,
            "finished_at": str,
            "max_attempts": int,
            "timeout_ms": int,
            "buffer_cap": int,
            "options": str,
            "folder": str,
            "command": str,
            "goal": str,
            "success_criteria": str,
        },
        pk="id",
    )
    tasks.create_index(["project", "created_at"])
    tasks.create_index(["project", "cycle"])
    tasks.create_index(["parent_id"])

    attempts = db.table("attempts").create(
        {
            **RECORD,
            "task_id": str,
            "number": int,
            "verdict": str,
            "run_id": str,
            "failure_id": str,
            "reflection_id": str,
            "tried": str,
            "reason": str,
        },
        pk="id",
    )
    attempts.create_index(["project", "created_at"])
    attempts.create_index(["task_id", "number"])

    reviews = db.table("reviews").create(
        {
            **RECORD,
            "role": str,
            "task_id": str,
            "gate": str,
            "iteration": int,
            "verdict": str,
            "model": str,
            "corrections": str,
            "reasoning": str,
            "plan": str,
        },
        pk="id",
    )
    reviews.create_index(["project", "created_at"])
    reviews.create_index(["task_id", "gate"])
