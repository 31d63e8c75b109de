"""Reads stored failures again by today's rules, so that their fixes and lessons are still found."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from reflexion.service.base.workspace import EVERY_PROJECT
from reflexion.service.memory import index
from reflexion.text.causes import Cause, causes_of
from reflexion.text.signature import signature
from reflexion_store import Store, StoreError
from reflexion_store.records import Failure, Memo

PROGRESS = "reading-1"
"""The id of a memo. Raise its number when a text would get another signature or cause."""
NEVER_EXPIRES = datetime(9000, 1, 1, tzinfo=UTC)
DONE = "done"
AT_ONCE = 100


def awaits_rereading(store: Store) -> bool:
    return _place(store) != DONE


def reread_some(store: Store) -> bool:
    """Read the next failures again, newest first, and say whether more are left."""
    with suppress(StoreError):  # A later call takes them up.
        if (place := _place(store)) == DONE:
            return False
        failures = store.failures.latest(AT_ONCE, offset=int(place))
        reread(store, failures)
        is_last = len(failures) < AT_ONCE
        place = DONE if is_last else str(int(place) + AT_ONCE)
        about = {"project": EVERY_PROJECT, "conversation": "", "kind": "upgrade", "subject": ""}
        with store.transaction():
            store.memos.delete([PROGRESS])
            store.memos.add(Memo(id=PROGRESS, created_at=NEVER_EXPIRES, value=place, **about))
        return not is_last
    return False


def reread(store: Store, failures: Sequence[Failure]) -> None:
    """Their text stays as it is. Only the signatures and causes that follow from it change."""
    signed = {each.id: signature(each.whole_error) for each in failures}
    causes = {each.id: causes_of(each.error) for each in failures}
    resigned = [each for each in failures if each.signature != signed[each.id]]
    with store.transaction():
        for failure in resigned:
            store.failures.update(failure, signature=signed[failure.id])
        for fix in store.fixes.among(signed, by="failure_id"):
            changes = {"signature": signed[fix.failure_id]}
            if fix.cause:
                cause = _today(fix.cause, causes[fix.failure_id])
                changes |= {"cause": cause.key, "family": cause.family}
            if any(getattr(fix, name) != value for name, value in changes.items()):
                store.fixes.update(fix, **changes)
        for struggle in store.struggles.among(signed, by="failure_id"):
            if (key := _today(struggle.cause, causes[struggle.failure_id]).key) != struggle.cause:
                store.struggles.update(struggle, cause=key)
        for check in store.checks.among(signed, by="failure_id"):
            keys = dict.fromkeys(_today(key, causes[check.failure_id]).key for key in check.causes)
            store.checks.update(check, signature=signed[check.failure_id], causes=list(keys))
        ids = (each.id for each in resigned)
        if reflections := store.occurrences.pluck("reflection_id", ids, by="failure_id"):
            index.changed(store, EVERY_PROJECT, reflections=reflections, embed=False)


def _place(store: Store) -> str:
    return memo.value if (memo := store.memos.get(PROGRESS)) else "0"


def _today(key: str, causes: Sequence[Cause]) -> Cause:
    """The cause that a stored one has become: itself, else one of its kind, else the first."""
    return max(causes, key=lambda each: (each.key == key, key.startswith(f"{each.kind}: ")))
