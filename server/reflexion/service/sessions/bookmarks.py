"""Which events of a log are new: those that no hook reported, and no earlier run replayed."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from reflexion.service.base.workspace import EVERY_PROJECT
from reflexion.service.sessions.events import (
    BackgroundEnded,
    BadLog,
    CommandEnded,
    ConversationStarted,
    Log,
    Logged,
    SessionEvent,
)
from reflexion.terminal.commands import only_looks
from reflexion.terminal.commands.calls import calls_of
from reflexion_store import Store
from reflexion_store.records import Bookmark, now

TICK = timedelta(milliseconds=1)
"""Between events of one time. It leaves each room for the records that are made of it."""
SAME_MOMENT_S = 60
"""A hook and the log's row of the same command are this close in time."""
LAPSE = timedelta(minutes=10)
"""If hooks were silent for less, they were still on, and the spool has what they heard."""

READING = 2
"""Raise it when the readers find more in a log, so that each is looked through again."""

EVERYTHING = "all"
"""In place of a digest, it says that hooks reported every event up to its time."""

CONTESTED = "being read by another run"


def note_heard(store: Store, conversation: str, event: SessionEvent) -> None:
    """Note that a hook reported this event, so that `learn` does not replay it."""
    if digest := "start" if isinstance(event, ConversationStarted) else _digest_of(event):
        heard = f"{digest}@{event.at.timestamp():.0f} "
        store.bookmarks.put(Bookmark(id=_id(conversation), project=EVERY_PROJECT, heard=heard))


def unread(store: Store, logs: Iterable[Log]) -> list[Log]:
    """The logs that have changed since they were read to their end, oldest first."""
    marks = {(mark := of_log(log)).id: (mark.place, log) for log in logs}
    read = store.bookmarks.places(marks)
    changed = [log for key, (place, log) in marks.items() if read.get(key) != place]
    return sorted(changed, key=lambda log: (log.changed_at, log.name))


def was_learned(store: Store, conversations: Iterable[str]) -> bool:
    """Whether `learn` has read any of these conversations."""
    return any(store.bookmarks.places([_id(each) for each in conversations]).values())


def of_log(log: Log) -> Bookmark:
    place = f"{log.size}@{log.changed_at.timestamp()} {READING}"
    return Bookmark(id=_id(f"log {log.name}"), project=EVERY_PROJECT, place=place)


class Calls:
    """Which conversation made each call. A fork's log repeats its original's, with no mark."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._stored: dict[str, str] = {}
        self._claims: dict[str, tuple[datetime, str]] = {}

    def note(self, conversation: str, events: Iterable[SessionEvent]) -> None:
        """A call goes to the conversation that was followed first, by hooks or by a run."""
        commands = (each for each in events if isinstance(each, CommandEnded))
        if ids := [_id(f"call {each.call_id}") for each in commands if each.call_id]:
            mark = self._store.bookmarks.get(_id(conversation))
            claim = mark.created_at if mark else now(), conversation
            self._stored |= self._store.bookmarks.places(ids)
            self._claims |= {key: min(claim, self._claims.get(key, claim)) for key in ids}

    def owner(self, call_id: str) -> str | None:
        key = _id(f"call {call_id}")
        return self._stored.get(key) or (self._claims[key][1] if key in self._claims else None)

    def save(self, store: Store, conversation: str, call_ids: Iterable[str]) -> None:
        for key in {_id(f"call {each}") for each in call_ids}:
            if key not in self._stored:
                store.bookmarks.put(Bookmark(id=key, project=EVERY_PROJECT, place=conversation))


class Cursor:
    """How far a conversation was read. It goes by time, so it holds for a copy of the log too."""

    def __init__(self, store: Store, conversation: str) -> None:
        self._store, self._conversation, self._id = store, conversation, _id(conversation)
        self._mark = store.bookmarks.get(self._id)
        self._saved = self._mark.place if self._mark else ""
        places = json.loads(self._saved or "{}")
        self._reached = {agent: datetime.fromisoformat(at) for agent, at in places.items()}

    def sift(self, events: Iterable[Logged]) -> Iterator[tuple[Logged, bool]]:
        """Yield each event with whether it is new. Equal times are moved apart."""
        heard = set[int]()
        if self._mark and self._mark.heard:
            events = list(events)
            mark = self._store.bookmarks.get(self._id)  # Its hooks may have gone on meanwhile.
            heard = _heard(events, mark.heard if mark else "")
        own, last = dict[str, datetime](), None
        for number, logged in enumerate(events):
            agent, at = logged.subagent, logged.event.at
            own[agent] = max(at, own[agent] + TICK) if agent in own else at
            last = max(at, last + TICK) if last else at
            if is_unread := agent not in self._reached or own[agent] > self._reached[agent]:
                self._reached[agent] = own[agent]
            event = logged.event if last == at else replace(logged.event, at=last)
            yield logged._replace(event=event), is_unread and number not in heard

    def save(self, store: Store) -> None:
        """Save the place. Call it in the transaction that stores the events sifted so far."""
        is_real = store is self._store  # A dry run has a store of its own.
        if is_real and store.bookmarks.places([self._id]).get(self._id, "") != self._saved:
            raise BadLog(CONTESTED)
        self._saved = json.dumps({agent: at.isoformat() for agent, at in self._reached.items()})
        store.bookmarks.put(Bookmark(id=self._id, project=EVERY_PROJECT, place=self._saved))


def _heard(events: Sequence[Logged], reports: str) -> set[int]:
    """The numbers of the events that hooks reported. One with no digest follows its neighbour."""
    times = [each.event.at for each in events]
    digests = {n: digest for n, each in enumerate(events) if (digest := _digest_of(each.event))}
    reported = [
        (digest, int(at)) for digest, _, at in (each.partition("@") for each in reports.split())
    ]
    matched = _matched(digests, times, reported)
    for first, last in pairwise(sorted(matched)):
        matched.update(range(first, last) if times[last] - times[first] < LAPSE else ())
    until = max((at for digest, at in reported if digest == EVERYTHING), default=0)
    matched.update(n for n in digests if times[n].timestamp() <= until + SAME_MOMENT_S)
    heard, is_heard = set[int](), not digests or min(digests) in matched
    for number in range(len(events)):
        if is_heard := number in matched if number in digests else is_heard:
            heard.add(number)
    return heard


def _matched(
    digests: dict[int, str], times: Sequence[datetime], reported: Sequence[tuple[str, int]]
) -> set[int]:
    """Match each report to one event: the nearest in time, or the first if clocks disagree."""
    left = defaultdict[str, list[int]](list)
    for number, digest in digests.items():
        left[digest].append(number)
    unmatched = []
    for digest, at in reported:
        gap, number = min(
            ((abs(times[n].timestamp() - at), n) for n in left[digest]), default=(0, -1)
        )
        if number >= 0 and gap <= SAME_MOMENT_S:
            left[digest].remove(number)
        else:
            unmatched.append(digest)
    for digest in unmatched:
        del left[digest][:1]
    return digests.keys() - {number for numbers in left.values() for number in numbers}


def _digest_of(event: SessionEvent) -> str:
    """A short hash of a command's programs and length, which reveals no secret in it."""
    match event:
        case BackgroundEnded():
            return _digest(event.task_id, 6)
        case CommandEnded(line=line) if event.exit_code or not only_looks(line):
            programs = [call.program for call in calls_of(line)]
            return _digest(f"{programs} {len(line)} {bool(event.exit_code)}", 6)
    return ""


def _id(name: str) -> str:
    return f"b_{_digest(name, 24)}"


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]
