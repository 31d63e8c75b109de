"""The causes that wait for a model's lesson, and the episodes that such a lesson rests on.

A cause waits if it came back in another conversation, or cost a long struggle, and has no lesson.
A missing program does not, if a fix that is offered soon gets past it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from reflexion.service.lessons.fixes import withheld
from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion_store import Store
from reflexion_store.records import Episode, Failure, Inquiry, Struggle
from reflexion_store.tables.evidence import LONG_STRUGGLE

MOST_EPISODES = 3
RETURNS = 2
"""A cause is not asked about again until it has come back so many more times."""


class Waiting(NamedTuple):
    project: str
    cause: str
    commands: int
    sessions: int


def waiting_causes(store: Store, project: str | None) -> list[Waiting]:
    """The costliest first."""
    found, rows = [], store.struggles.untaught(project, returns=RETURNS)
    mended = _programs_with_a_fix(store, [row["cause"] for row in rows])
    for row in rows:
        if (row["project"], row["cause"]) in mended and row["longest"] < LONG_STRUGGLE:
            continue
        cause = Cause.of_key(row["cause"])
        # Unrelated mistakes share a vague cause, so only a single struggle with it counts.
        commands = row["longest"] if cause.is_vague else row["commands"]
        if not cause.is_silent and (not cause.is_vague or commands >= LONG_STRUGGLE):
            found.append(Waiting(row["project"], row["cause"], commands, row["occasions"]))
    return sorted(found, key=lambda each: -each.commands)


def note_on_waiting(count: int, *, everywhere: bool = False) -> str:
    waits = "1 cause waits" if count == 1 else f"{count:,} causes wait"
    return (
        f"{waits} for a lesson. Run `reflexion reflect{' --scope all' * everywhere}`, or with no "
        "key, `/reflexion:reflect` in the project's Claude Code."
    )


def failure_to_ask_about(store: Store, waiting: Waiting) -> Failure | None:
    """That of the cause's most telling struggle."""
    struggles = store.struggles.all(project=waiting.project, cause=waiting.cause)
    ranked = (e for e in _most_telling_first(struggles) if e.inquiry is not Inquiry.ANSWERED)
    return next(filter(None, (store.failures.get(each.failure_id) for each in ranked)), None)


def episodes_for(store: Store, failure: Failure) -> list[Episode]:
    """The failure's own episode, and the most telling others of its cause."""
    if not (own := struggle_with(store, failure)):
        return []
    struggles = store.struggles.all(project=own.project, cause=own.cause)
    mine = [e for e in struggles if e.occasion == own.occasion and e.created_at <= own.created_at]
    ranked = [each for each in mine if each.commands][-1:]
    if Cause.of_key(own.cause).is_shared:
        # One from each conversation, since what they share is what a lesson should say.
        by_occasion = {each.occasion: each for each in reversed(_most_telling_first(struggles))}
        by_occasion.pop(own.occasion, None)
        ranked += _most_telling_first(list(by_occasion.values()))
    episodes = (store.episodes.get(each.id) for each in ranked[: 2 * MOST_EPISODES])
    return list(filter(None, episodes))[:MOST_EPISODES]


def struggle_with(store: Store, failure: Failure) -> Struggle | None:
    return store.struggles.newest(failure_id=failure.id)


def note_inquiry(store: Store, failure: Failure, inquiry: Inquiry) -> None:
    """A model was asked about the failure's cause, or has answered."""
    if own := struggle_with(store, failure):
        store.struggles.mark(own.project, own.cause, inquiry)


def shared_causes(error: str) -> list[str]:
    """The keys of an error's causes under which one lesson holds for every failure."""
    return [each.key for each in causes_of(error) if each.is_shared]


def _programs_with_a_fix(store: Store, causes: Sequence[str]) -> set[tuple[str, str]]:
    """Each project and missing program for which a fix is offered."""
    missing = {each for each in causes if each.startswith(f"{CauseKind.PROGRAM}:")}
    fixes = store.fixes.among(missing, by="cause")
    return {(each.project, each.cause) for each in fixes if not withheld(each, None)}


def _most_telling_first(struggles: Sequence[Struggle]) -> list[Struggle]:
    """A struggle that ended in a pass shows the cure, and a longer one shows more of the cause."""

    def worth(each: Struggle) -> tuple[object, ...]:
        return each.passed, min(each.commands, LONG_STRUGGLE), each.created_at

    return sorted((each for each in struggles if each.commands), key=worth, reverse=True)
