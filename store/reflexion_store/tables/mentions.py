"""Finds reflections and fixes by their literal words, including those that no agent is told."""

import re
from collections.abc import Sequence
from typing import Any

from reflexion_store.database import Database
from reflexion_store.sql import Where

_TEXTS = {
    "failures": ("id", "error", "command"),
    "fixes": ("id", "cause", "job", "commands", "files", "diff", "wording"),
    "reflections": ("id", "lesson", "why_it_failed", "next_time_approach", "what_worked"),
}


def mentioning(
    db: Database, words: Sequence[str], signature: str, project: str | None, **equal: Any
) -> tuple[list[str], list[str]]:
    """The ids of the fixes, and of the reflections with the `equal` values, each newest first.

    They are those that have every word, or whose failure has them or the signature.
    """
    signed = Where.of(project=project, signature=signature)
    # All of a table is read sooner than most of it through an index, which the CAST rules out.
    scope = Where().also("CAST(project AS text) = ?", project) if project else Where()
    wanted = Where.of(**equal)
    failed, fixed, said = (_having(db, table, words) for table in _TEXTS)
    rows = db.rows(
        f"WITH failed AS (SELECT id FROM failures WHERE {signed.sql}"
        f" UNION ALL SELECT id FROM failures WHERE {scope.sql} AND {failed.sql})"
        f" SELECT 1 AS is_fix, id, created_at || '' AS time FROM fixes WHERE {scope.sql}"
        f" AND ({fixed.sql} OR failure_id IN (SELECT id FROM failed))"
        f" UNION ALL SELECT 0, id, created_at || '' FROM reflections WHERE {scope.sql}"
        f" AND {wanted.sql} AND ({said.sql} OR id IN (SELECT reflection_id FROM occurrences"
        "  WHERE failure_id IN (SELECT id FROM failed))) ORDER BY time DESC, id",
        [p for e in (signed, scope, failed, scope, fixed, scope, wanted, said) for p in e.params],
    )
    return [e["id"] for e in rows if e["is_fix"]], [e["id"] for e in rows if not e["is_fix"]]


def _having(db: Database, table: str, words: Sequence[str]) -> Where:
    """The longest word is tried first, since it is likely to be the rarest."""
    columns, where = _TEXTS[table], Where() if words else Where("1 = 0")
    has_word = " OR ".join(f"{column} {db.like} ? ESCAPE '!'" for column in columns)
    for word in sorted(words, key=len, reverse=True):
        pattern = "%" + re.sub("[%_!]", r"!\g<0>", word) + "%"
        where = where.also(f"({has_word})", *[pattern] * len(columns))
    return where
