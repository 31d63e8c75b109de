"""Indexes that answer the figures without reading whole rows."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    reflections = db.table("reflections")
    # Nothing filters by outcome, so with it in front no listing is lured off the timeline.
    reflections.create_index(
        ["project", "outcome", "state", "root_cause", "role", "created_at", "confidence"],
        "idx_reflections_kinds",
    )
    reflections.create_index(
        ["created_at", "project", "state", "root_cause", "role"], "idx_reflections_timeline"
    )
    reflections.create_index(
        ["project", "created_at", "state", "root_cause", "role"], "idx_reflections_project_timeline"
    )
    db.execute(
        "CREATE INDEX idx_reflections_rank ON reflections"
        " (occurrences, (state = 'verified'), confidence, created_at, project, state)"
    )

    db.table("failures").create_index(["created_at", "repeated"])
    db.table("failures").create_index(["id", "project", "created_at"])

    db.table("model_calls").create_index(
        ["created_at", "project", "input_tokens", "output_tokens"], "idx_model_calls_tokens"
    )

    db.table("attempts").create_index(["created_at", "project", "verdict"])
    db.table("reviews").create_index(["created_at"])

    tasks = db.table("tasks")
    tasks.create_index(["created_at"])
    tasks.create_index(["finished_at", "status", "attempts"])
    tasks.create_index(["project", "finished_at", "status", "attempts"])
