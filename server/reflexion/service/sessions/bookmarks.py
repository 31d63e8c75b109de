"""Which events of a log are new: those that no hook reported, and no earlier run replayed."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from reflexion import terminal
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

CONTESTED = "being read by another run"


def note_heard(store: Store, conversation: str, event: SessionEvent) -> None:
    """A hook has reported this, so its row in the client's log is no news."""
    if word := "start" if isinstance(event, ConversationStarted) else _word(event):
        heard = f"{word}@{event.at.timestamp():.0f} "
        store.bookmarks.put(Bookmark(id=_id(conversation), project=EVERY_PROJECT, heard=heard))


def unread(store: Store, logs: Iterable[Log]) -> list[Log]:
    """Those that have changed since they were read to their end, oldest first."""
    marks = {(mark := of_log(log)).id: (mark.place, log) for log in logs}
    read = store.bookmarks.places(marks)
    changed = [log for key, (place, log) in marks.items() if read.get(key) != place]
    return sorted(changed, key=lambda log: (log.changed_at, log.name))


def was_learned(store: Store, conversations: Iterable[str]) -> bool:
    """Whether `learn` read any of them."""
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
    """One conversation's place. It is kept by time, so it holds for a copy of the log as well."""

    def __init__(self, store: Store, conversation: str) -> None:
        self._store, self._conversation, self._id = store, conversation, _id(conversation)
        self._mark = store.bookmarks.get(self._id)
        self._saved = self._mark.place if self._mark else ""
        places = json.loads(self._saved or "{}")
        self._reached = {agent: datetime.fromisoformat(at) for agent, at in places.items()}

    def sift(self, events: Iterable[Logged]) -> Iterator[tuple[Logged, bool]]:
        """Each event, later than the one before it, with whether it is new."""
        heard = set[int]()
        # An earlier release's hooks left no bookmark, but they did leave memos.
        memos = [] if self._saved else self._store.memos.all(conversation=self._conversation)
        if memos or (self._mark and self._mark.heard):
            events = list(events)
            mark = self._store.bookmarks.get(self._id)  # Its hooks may have gone on meanwhile.
            heard = _heard(
                events, mark.heard if mark else "", memos[0].created_at if memos else None
            )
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
        """Within the transaction that stores all that was sifted so far."""
        is_real = store is self._store  # A dry run has a store of its own.
        if is_real and store.bookmarks.places([self._id]).get(self._id, "") != self._saved:
            raise BadLog(CONTESTED)
        self._saved = json.dumps({agent: at.isoformat() for agent, at in self._reached.items()})
        store.bookmarks.put(Bookmark(id=self._id, project=EVERY_PROJECT, place=self._saved))


def _heard(events: Sequence[Logged], words: str, hooked_at: datetime | None) -> set[int]:
    """The numbers of the events that hooks reported. What has no word goes with its neighbour."""
    times = [each.event.at for each in events]
    worded = {n: word for n, each in enumerate(events) if (word := _word(each.event))}
    told = [(word, int(at)) for word, _, at in (each.partition("@") for each in words.split())]
    matched = _matched(worded, times, told)
    for first, last in pairwise(sorted(matched)):
        matched.update(range(first, last) if times[last] - times[first] < LAPSE else ())
    if hooked_at:
        end = told[0][1] if told else float("inf")
        begin = hooked_at.timestamp() - 2  # A failure's memo is written just after it.
        is_older = end - begin > SAME_MOMENT_S
        matched.update(n for n in worded if is_older and begin <= times[n].timestamp() < end)
    heard, is_heard = set[int](), not worded or min(worded) in matched
    for number in range(len(events)):
        if is_heard := number in matched if number in worded else is_heard:
            heard.add(number)
    return heard


def _matched(
    worded: dict[int, str], times: Sequence[datetime], told: Sequence[tuple[str, int]]
) -> set[int]:
    """Each word is one event's: the nearest in time, or the first where the clocks disagree."""
    left = defaultdict[str, list[int]](list)
    for number, word in worded.items():
        left[word].append(number)
    unplaced = []
    for word, at in told:
        gap, number = min(
            ((abs(times[n].timestamp() - at), n) for n in left[word]), default=(0, -1)
        )
        if number >= 0 and gap <= SAME_MOMENT_S:
            left[word].remove(number)
        else:
            unplaced.append(word)
    for word in unplaced:
        del left[word][:1]
    return worded.keys() - {number for numbers in left.values() for number in numbers}


def _word(event: SessionEvent) -> str:
    """It tells most commands apart, yet no guess at a secret in one could be checked against it."""
    match event:
        case BackgroundEnded():
            return _digest(event.task_id, 6)
        case CommandEnded(line=line) if event.exit_code or not terminal.only_looks(line):
            programs = [call.program for call in calls_of(line)]
            return _digest(f"{programs} {len(line)} {bool(event.exit_code)}", 6)
    return ""


def _id(name: str) -> str:
    return f"b_{_digest(name, 24)}"


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]
