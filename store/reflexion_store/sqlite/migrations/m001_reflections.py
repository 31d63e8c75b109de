"""Failures, reflections, their occurrences and links, and calls to a model."""

from sqlite_utils import Database

RECORD = {"id": str, "project": str, "created_at": str}
ORIGIN = {"role": str, "cycle": int}


def apply(db: Database) -> None:
    failures = db.table("failures").create(
        {
            **RECORD,
            **ORIGIN,
            "task_id": str,
            "signature": str,
            "captured": int,
            "repeated": int,
            "flaky": int,
            "exit_code": int,
            "command": str,
            # Long text comes last, so that reading the columns above never has to step over it.
            "task": str,
            "previous_attempts": str,
            "error": str,
            "stack_trace": str,
            "code": str,
        },
        pk="id",
    )
    failures.create_index(["project", "signature", "created_at"])
    failures.create_index(["project", "created_at", "repeated", "id"])
    failures.create_index(["project", "cycle"])
    failures.create_index(["task_id"])
    failures.create_index(["captured", "created_at"])

    reflections = db.table("reflections").create(
        {
            **RECORD,
            **ORIGIN,
            "outcome": str,
            "root_cause": str,
            "confidence": float,
            "state": str,
            "occurrences": int,
            "model": str,
            "lesson_key": str,
            "tags": str,
            "lesson": str,
            "why_it_failed": str,
            "next_time_approach": str,
            "what_worked": str,
        },
        pk="id",
    )
    reflections.create_index(["project", "lesson_key"])

    occurrences = db.table("occurrences").create(
        {
            **RECORD,
            **ORIGIN,
            "reflection_id": str,
            "failure_id": str,
            "task_id": str,
            "outcome": str,
            "cached": int,
            "task": str,
        },
        pk="id",
    )
    occurrences.create_index(["reflection_id", "created_at"])
    occurrences.create_index(["failure_id"])
    occurrences.create_index(["project", "cycle"])
    occurrences.create_index(["task_id"])

    links = db.table("links").create({**RECORD, "type": str, "from_id": str, "to_id": str}, pk="id")
    links.create_index(["from_id", "type", "to_id"], unique=True)
    links.create_index(["to_id", "created_at"])

    model_calls = db.table("model_calls").create(
        {**RECORD, "subject_id": str, "model": str, "input_tokens": int, "output_tokens": int},
        pk="id",
    )
    model_calls.create_index(["created_at"])
    model_calls.create_index(["subject_id"])
