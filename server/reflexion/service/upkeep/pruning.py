"""`prune`: removes the oldest records that nothing proven rests on, and shrinks the file."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from typing import Annotated

from pydantic import BeforeValidator, Field

from reflexion.service.evidence.runs import expire
from reflexion.service.indexing import embed_after_commit
from reflexion.service.lessons.surveys import discard_surveys
from reflexion.service.messages import Request, Result
from reflexion.service.upkeep.removal import Removal, erase, with_dependants
from reflexion.service.workspace import EVERY_PROJECT, Workspace
from reflexion_store import Store
from reflexion_store.records import now
from reflexion_store.tables.retention import Aged, dispensable

_DAYS = {"": 1, "h": 1 / 24, "d": 1, "w": 7, "mo": 30, "y": 365}
_DAYS |= {"hours": 1 / 24, "days": 1, "weeks": 7, "months": 30, "years": 365}
_MEGABYTES = {"": 1, "k": 1e-3, "m": 1, "g": 1e3, "b": 1e-6, "kb": 1e-3, "mb": 1, "gb": 1e3}
_MEGABYTES |= {"kib": 2**10 / 1e6, "mib": 2**20 / 1e6, "gib": 2**30 / 1e6}


def _quantity(units: Mapping[str, float], example: str, value: object) -> object:
    if not isinstance(value, str):
        return value
    found = re.fullmatch(r"(\d{1,15}(?:\.\d{1,9})?) ?([a-z]*)", value.strip().lower())
    if not found or found[2] not in units:
        raise ValueError(f"is {value[:40]!r}. Give a number and a unit, such as {example}")
    return float(found[1]) * units[found[2]]


Days = Annotated[
    float, Field(ge=0, le=36_500), BeforeValidator(partial(_quantity, _DAYS, "90d, 6mo or 1y"))
]
Megabytes = Annotated[
    float, Field(gt=0, le=1e12), BeforeValidator(partial(_quantity, _MEGABYTES, "200MB or 1GB"))
]


class PruneRequest(Request):
    older_than: Days | None = None
    max_size: Megabytes | None = None
    dry_run: bool = False


class Pruned(Result):
    removed: dict[str, int]
    expired: int = Field(description="Runs, and captured failures that led nowhere, past 30 days.")
    bytes_before: int
    bytes_after: int | None = Field(description="Null after a dry run.")
    dry_run: bool


class _Rehearsed(Exception):
    """Rolls a dry run back. It does the real work first, so its figures are the real ones."""


def prune(workspace: Workspace, request: PruneRequest) -> Pruned:
    """Every project is pruned, unless one is named."""
    store = workspace.store
    project = workspace.project(request.project).name if request.project else None
    bytes_before = store.db.size_bytes()
    try:
        with store.transaction():
            expired = expire(store)
            removed, notes = _remove(store, dispensable(store.db, project), request)
            if request.dry_run:
                raise _Rehearsed
    except _Rehearsed:
        bytes_after = None
    else:
        if removed:
            embed_after_commit(store)
        notes += filter(None, [store.db.compact()])
        bytes_after = store.db.size_bytes()
    return Pruned(
        removed=removed,
        expired=expired,
        bytes_before=bytes_before,
        bytes_after=bytes_after,
        dry_run=request.dry_run,
        notes=notes,
    )


def _remove(
    store: Store, left: list[Aged], request: PruneRequest
) -> tuple[Counter[str], list[str]]:
    removed: Counter[str] = Counter()

    def remove_oldest(count: int) -> None:
        ids = defaultdict(set)
        for record in left[:count]:
            ids[record.table].add(record.id)
        del left[:count]
        removal = with_dependants(store, Removal(**ids))
        erase(store, removal)
        discard_surveys(store, EVERY_PROJECT)
        removed.update(removal.counts())

    if request.older_than is not None:
        before = now() - timedelta(days=request.older_than)
        remove_oldest(bisect_left(left, before, key=lambda record: record.time))
    while request.max_size and (excess := 1 - request.max_size * 1e6 / store.db.used_bytes()) > 0:
        if not left:
            return removed, [
                "The store may still be over that size: what is left is verified, supports a "
                "lesson, or is the empty store's own. `reflexion forget ID` removes any record."
            ]
        # Records differ in size, so each step goes about half of the way, and measures again.
        remove_oldest(1 + int(len(left) * max(excess / 2, 0.01)))
    return removed, []
