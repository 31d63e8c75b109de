"""One record of a backup. Anyone may have written it, whatever its checksum says."""

import re
from collections.abc import Callable

from pydantic import ValidationError

from reflexion.service.intake import Intake
from reflexion.service.sameness import lesson_key
from reflexion.service.transfer.problems import Unreadable
from reflexion.service.trials.escalation import CLOSED
from reflexion_store.records import Decision, Failure, Lesson, Record, Reflection, Task
from reflexion_store.redaction import storable
from reflexion_store.search import signature
from reflexion_store.sql import to_column

_LESSON_ID = re.compile(r"L[0-9]{3,9}")

Keep = Callable[[str, str], str]
"""Given a field's name and its text, says what to store."""


def read_intact(line: int, kind: type[Record], fields: dict[str, object]) -> Record:
    """A record as it was exported, whose text a second redaction might alter."""
    return _read(line, kind, fields, lambda _, text: storable(text))


def read_edited(line: int, kind: type[Record], fields: dict[str, object]) -> Record:
    """A record taken in as a caller's text is, with what follows from that text."""
    intake = Intake(*(value for value in fields.values() if isinstance(value, str)))
    match record := _read(line, kind, fields, intake.keep):
        case Reflection():
            return record.model_copy(update={"lesson_key": lesson_key(record.lesson)})
        case Failure():
            signed = signature(f"{record.error}\n{record.stack_trace}".strip())
            return record.model_copy(update={"signature": signed})
    return record


def without_check(record: Record) -> Record:
    """`evaluate` runs an unfinished task's check, and no file may bring a command to be run."""
    if isinstance(record, Task) and record.command and record.status not in CLOSED:
        return record.model_copy(update={"command": None})
    return record


def _read(line: int, kind: type[Record], fields: dict[str, object], keep: Keep) -> Record:
    try:
        record = kind.model_validate(_kept("", fields, keep), extra="forbid")
        for _, value in record:
            to_column(value)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(str(part)[:40] for part in problem["loc"])
        raise Unreadable(line, f"`{name}`: {problem['msg']}") from None
    except (OverflowError, RecursionError):
        raise Unreadable(line, "A number or a time is out of range") from None
    if not {"id", "created_at"} <= record.model_fields_set:
        raise Unreadable(line, "A record needs its `id` and its `createdAt`")
    match record:
        case Reflection(lesson="") | Lesson(text=""):
            raise Unreadable(line, "The lesson is empty")
        case Lesson(id=name) | Decision(lesson_id=str(name)) if not _LESSON_ID.fullmatch(name):
            raise Unreadable(line, f"A lesson's id is like L001, not {name[:40]!r}")
    return record


def _kept(name: str, value: object, keep: Keep) -> object:
    match value:
        case dict():
            return {storable(key): _kept(key, item, keep) for key, item in value.items()}
        case list():
            return [_kept(name, item, keep) for item in value]
        case str():
            return keep(name, value)
        case int() | float() if not abs(value) < 2**63:  # NaN fails every comparison.
            raise OverflowError
    return value
