"""`prune --redact`: today's redaction over what a store already holds, and all that follows."""

import json
import zlib
from base64 import b64decode, b64encode
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from reflexion.service.admin.private_files import PrivateFiles, values_in_diffs
from reflexion.service.base.arguments import Intake
from reflexion.service.base.workspace import EVERY_PROJECT
from reflexion.service.lessons import index
from reflexion.service.lessons.reflections import merge
from reflexion.service.tasks.escalation import CLOSED
from reflexion.terminal.commands.private import secret_passages
from reflexion.terminal.worktree import privacy
from reflexion.text.redact import secrets_in
from reflexion.text.redact.values import Kind, is_secret
from reflexion.text.signature import lesson_key, signature
from reflexion_store import Store
from reflexion_store.records import Failure, Memo, Record, Reflection, Task
from reflexion_store.tables.table import Table

MAX_KNOWN = 1000
"""How many secrets are also looked for in other records than the one that labels them."""

_NO_TEXT = ("id", "project", "signature", "lesson_key")

Clean = Callable[[str], str]


@dataclass
class Scrub:
    """`find` reads the store and holds nobody up; `apply` writes, in the caller's transaction."""

    store: Store
    project: str | None
    notes: list[str] = field(default_factory=list)
    _known: list[str] = field(default_factory=list)
    _found: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @cached_property
    def _files(self) -> PrivateFiles:
        return PrivateFiles(self.store)

    def find(self) -> None:
        self._files.note(record for _, record in self._records())
        texts = (text for _, record in self._records() for text in _texts(record))
        counts = Counter(secret for text in texts for secret in _secrets(text))
        # A password that is only words is too likely to mean something else in another record.
        known = [secret for secret, _ in counts.most_common() if is_secret(secret, Kind.TOKEN)]
        # A lesson's keywords are in lower case.
        self._known = [form for each in known[:MAX_KNOWN] for form in {each, each.lower()}]
        for table, record in self._records():
            if self._changes(record):
                self._found[table.name].append(record.id)

    def apply(self) -> dict[str, int]:
        """Returns how many records of each table were changed."""
        store = self.store
        changed: dict[str, list[str]] = defaultdict(list)
        for table in store.tables:
            # Each is read again: it may have been edited, removed or merged since it was found.
            for record in filter(None, map(table.get, self._found[table.name])):
                if changes := self._changes(record):
                    self._write(table, record, changes)
                    changed[table.name].append(record.id)
        reflections = {
            *changed["reflections"],
            *self._merge_twins(changed["reflections"]),
            *store.occurrences.pluck("reflection_id", changed["occurrences"]),
            *store.occurrences.pluck("reflection_id", changed["failures"], by="failure_id"),
        }
        project = self.project or EVERY_PROJECT
        index.changed(store, project, reflections=reflections, lessons=changed["lessons"])
        return {name: len(ids) for name, ids in changed.items() if ids}

    def _records(self) -> Iterator[tuple[Table[Any], Record]]:
        # Surveys are dropped whole, and of a token only the name and a hash are kept.
        for table in self.store.tables:
            if table not in (self.store.surveys, self.store.tokens):
                for page in table.pages(project=self.project):
                    yield from ((table, record) for record in page)

    def _changes(self, record: Record) -> dict[str, Any]:
        texts = _texts(record)
        whole = "\n".join(texts)
        known = [secret for secret in self._known if secret in whole]
        intake = Intake(*texts, known=known, private=self._files.written_by(record))
        cleaned = _cleaned_fields(
            record, lambda text: intake.clean(self._files.removed_from(record, text))
        )
        return {name: value for name, value in cleaned.items() if value != getattr(record, name)}

    def _write(self, table: Table[Any], record: Record, changes: dict[str, Any]) -> None:
        match record.model_copy(update=changes):
            case Reflection(lesson=lesson):
                changes["lesson_key"] = lesson_key(lesson)
            case Failure() as failure if changes.keys() & {"error", "stack_trace"}:
                changes["signature"] = signature(failure.whole_error)
                self._sign(failure, changes["signature"])
            case Task() as task if "command" in changes and task.status not in CLOSED:
                changes["command"] = None  # Redacted, it would be run as another command.
                self.notes.append(f"The check of {task.id} held a secret, so it now has no check.")
        table.update(record, **changes)

    def _sign(self, failure: Failure, signed: str) -> None:
        for table in self.store.tables:
            if {"failure_id", "signature"} <= table.record.model_fields.keys():
                for record in table.among([failure.id], by="failure_id"):
                    table.update(record, signature=signed)

    def _merge_twins(self, ids: list[str]) -> Iterator[str]:
        """Lessons that differed only in a secret now say the same. Yields those that remain."""
        table = self.store.reflections
        for reflection in filter(None, map(table.get, ids)):
            first, *twins = table.all(project=reflection.project, lesson_key=reflection.lesson_key)
            for twin in twins:
                first = merge(self.store, twin, into=first)
                self.notes.append(
                    f"{twin.id} now says what {first.id} says, and was merged into it."
                )
                yield from (first.id, twin.id)


def _secrets(text: str) -> list[str]:
    written = [value for passage in secret_passages(text) for value in passage.values]
    return [*secrets_in(text), *written, *values_in_diffs(text)]


def _texts(record: Record) -> list[str]:
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    _cleaned_fields(record, note)
    return texts


def _cleaned_fields(record: Record, clean: Clean) -> dict[str, Any]:
    packed = {"snapshot": _snapshot, **({"value": _memo} if isinstance(record, Memo) else {})}
    return {
        name: packed.get(name, _cleaned)(value, clean)
        for name, value in record
        if value and name not in _NO_TEXT and not name.endswith(("_id", "_ids"))
    }


def _cleaned(value: Any, clean: Clean) -> Any:
    match value:
        case Enum():
            return value
        case str():
            return clean(value)
        case list():
            return [_cleaned(item, clean) for item in value]
        case dict():
            return {key: _cleaned(item, clean) for key, item in value.items()}
        case BaseModel():
            return value.model_copy(update={name: _cleaned(item, clean) for name, item in value})
    return value


def _memo(text: str, clean: Clean) -> str:
    """A memo may hold a list of texts as JSON, which has to stay readable."""
    try:
        texts = json.loads(text)
    except (ValueError, RecursionError):
        return clean(text)
    cleaned = _cleaned(texts, clean)
    return text if cleaned == texts else json.dumps(cleaned)


def _snapshot(packed: str, clean: Clean) -> str:
    """One that cannot be read is of no use, and is dropped. A submodule has its own, within."""
    try:
        tree = json.loads(zlib.decompress(b64decode(packed)))
        inner = {path: _snapshot(each, clean) for path, each in tree.get("inner", {}).items()}
        secret = set(filter(privacy.is_secret, tree["texts"]))
        texts = {path: clean(text) for path, text in tree["texts"].items() if path not in secret}
        # The hash of a short secret can be guessed.
        hashes = {path: each for path, each in tree["fingerprints"].items() if path not in secret}
        cleaned = {"texts": texts, "fingerprints": hashes, **({"inner": inner} if inner else {})}
    except (ValueError, TypeError, KeyError, zlib.error):
        return ""
    if tree | cleaned == tree:
        return packed
    return b64encode(zlib.compress(json.dumps(tree | cleaned).encode())).decode()
