"""What a row's fields may be called."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

LONGEST_NAME = 200

_OTHER_NAMES = {
    "task_id": ["id"],
    "task": ["action"],
    "error": ["error_message"],
    "stack_trace": ["traceback"],
    "code": [],
    "previous_attempts": [],
    "command": [],
    "exit_code": [],
    "lesson": ["lesson_learned", "lessons_learned"],
    "why_it_failed": [],
    "root_cause": [],
    "next_time_approach": ["what_to_improve"],
    "confidence": [],
    "what_worked": [],
    "analysis": [],
    "reflection": [],
    "role": [],
    "project": [],
    "cycle": [],
    "outcome": [],
    "state": [],
    "timestamp": ["created_at", "time", "date"],
    "failure_id": [],
    "occurrence_id": [],
}
_SUBSTANCE = {"lesson", "error", "stack_trace", "what_worked", "analysis", "reflection"}


class Entry(NamedTuple):
    """A row as the file has it."""

    line: int
    values: Mapping[str, object]


@lru_cache(maxsize=1000)
def squash(name: str) -> str:
    """Equal for `rootCause`, `root_cause` and `Root Cause`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:LONGEST_NAME])).casefold()


_FIELDS = {squash(name): field for field, rest in _OTHER_NAMES.items() for name in (field, *rest)}


def field_named(name: str) -> str | None:
    return _FIELDS.get(squash(name))


def is_row(names: Iterable[str]) -> bool:
    """Whether these names are enough to give a failure or a lesson."""
    return any(field_named(name) in _SUBSTANCE for name in names)
