"""Finds reflections and fixes by their literal words, including those that no agent is told."""

import re
from collections.abc import Sequence
from typing import Any

from reflexion_store.database import Database
from reflexion_store.sql import Where

_TEXTS = {
    "failures": ("id", "error", "COALESCE(command, '')"),
    "reflections": ("id", "lesson", "why_it_failed", "next_time_approach", "what_worked"),
    "fixes": ("id", "cause", "job", "commands", "files", "diff", "wording"),
}
_OF_FAILURES = {
    "reflections": "id IN (SELECT reflection_id FROM occurrences WHERE failure_id IN ({}))",
    "fixes": "failure_id IN ({})",
}


def mentioning(
    db: Database, table: str, words: Sequence[str], signature: str, **equal: Any
) -> list[str]:
    """The ids of those that have every word, or whose failure has them or the signature."""
    own, failed = _having(table, words), _having("failures", words)
    failures = f"SELECT id FROM failures WHERE signature = ? OR {failed.sql}"
    where = Where.of(**equal).also(
        f"({own.sql} OR {_OF_FAILURES[table].format(failures)})",
        *(*own.params, signature, *failed.params),
    )
    sql = f"SELECT id FROM {table} WHERE {where.sql} ORDER BY created_at || '' DESC, id"
    return [row["id"] for row in db.rows(sql, where.params)]


def _having(table: str, words: Sequence[str]) -> Where:
    text = " || ' ' || ".join(_TEXTS[table])
    sql = " AND ".join([f"LOWER({text}) LIKE LOWER(?) ESCAPE '!'"] * len(words))
    return Where(sql or "1 = 0", ["%" + re.sub("[%_!]", r"!\g<0>", word) + "%" for word in words])
