"""Our checkpoints beside SQLite's automatic ones: commits lost, a write's time and the WAL's size.

SQLite has the race only before 3.51.3, so on a later one neither way loses a commit.
"""

import argparse
import multiprocessing
import random
import sqlite3
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from bench.timing import Target, Times, conclude, print_table, spread, timed
from reflexion_store import Store, open_store
from reflexion_store.records import ModelCall
from reflexion_store.sqlite import database

OURS, AUTOMATIC = "Ours", "Automatic"
WRITERS = 8
MAPPED_ROWS = 40_000
"""Each fills a page. A checkpoint takes some milliseconds to unmap them, which widens the race."""
FULL_WAL_ROWS = 1100
READ_ALL = "SELECT count(*) FROM bulk WHERE substr(b, 1, 1) != ''"


@contextmanager
def checkpoints(way: str) -> Iterator[None]:
    """Stores that are used within this leave checkpoints to SQLite, if the way is `AUTOMATIC`."""
    with ExitStack() as stack:
        if way == AUTOMATIC:
            stack.enter_context(patch.dict(database.SETTINGS, wal_autocheckpoint=1000))
            stack.enter_context(patch.object(database, "WAL_LIMIT_BYTES", sys.maxsize))
        yield


def rewrite(store: Store, rows: int) -> None:
    store.db.execute("UPDATE bulk SET b = randomblob(3900) WHERE rowid <= ?", [rows])


def add_call(store: Store, characters: int = 2000) -> None:
    store.model_calls.add(ModelCall(project="p", subject_id="f_1", model="m" * characters))


class Race:
    """Three stores on one file. As one begins a checkpoint on a copied WAL, another writes."""

    def __init__(self, file: Path, stack: ExitStack) -> None:
        self._connections: list[sqlite3.Connection] = []
        connect = sqlite3.connect

        def mapped(*arguments: Any, **options: Any) -> sqlite3.Connection:
            connection: sqlite3.Connection = connect(*arguments, **options)
            self._connections.append(connection)
            connection.execute(f"PRAGMA mmap_size = {2**30}")
            return connection

        with patch("sqlite3.connect", mapped):
            self._checker = stack.enter_context(closing(open_store(str(file))))
            self._checker.db.execute("CREATE TABLE bulk (b)")
            self._checker.db.execute_many(
                "INSERT INTO bulk VALUES (randomblob(3900))", [()] * MAPPED_ROWS
            )
            rewrite(self._checker, 1)
        self._other, self._writer = (
            stack.enter_context(closing(open_store(str(file)))) for _ in range(2)
        )
        self._file = file
        self._threads: list[threading.Timer] = []

    def loses_a_commit(self, way: str) -> bool:
        before = self._kept()
        (self._race_automatic if way == AUTOMATIC else self._race_ours)()
        self._threads.pop().join()
        add_call(self._writer)
        self._fill_and_copy_wal()
        rewrite(self._other, 1)  # The WAL restarts, and what was not copied is gone.
        return self._kept() != before + 1

    def _race_automatic(self) -> None:
        """SQLite calls a progress handler once more between a commit and its checkpoint."""
        [connection] = self._connections

        def after_commit() -> None:
            if not (connection.in_transaction or self._threads):
                self._fill_and_copy_wal()
                self._write_soon()

        with self._checker.transaction():
            rewrite(self._checker, FULL_WAL_ROWS)
            self._checker.db.rows(READ_ALL)
            connection.set_progress_handler(after_commit, 1)
        connection.set_progress_handler(None, 1)

    def _race_ours(self) -> None:
        def before_statement(sql: str) -> None:
            if "wal_checkpoint" in sql:
                self._write_soon()

        for connection in self._connections:
            connection.execute(READ_ALL).fetchall()
            connection.set_trace_callback(before_statement)
        self._fill_and_copy_wal()
        rewrite(self._checker, 1)

    def _fill_and_copy_wal(self) -> None:
        rewrite(self._other, FULL_WAL_ROWS)
        self._other.db.rows("PRAGMA wal_checkpoint")  # Nobody is writing, so this one is safe.

    def _write_soon(self) -> None:
        write = partial(rewrite, self._writer, 1)
        self._threads.append(threading.Timer(random.uniform(0.0001, 0.001), write))
        self._threads[-1].start()

    def _kept(self) -> int:
        with closing(sqlite3.connect(self._file)) as fresh:
            return int(fresh.execute("SELECT count(*) FROM model_calls").fetchone()[0])


def round_of_loss(way: str, file: Path, rounds: int) -> int | None:
    """The first round that lost a commit. It may have damaged the file, so none follows."""
    with checkpoints(way), ExitStack() as stack:
        race = Race(file, stack)
        return next((n for n in range(1, rounds + 1) if race.loses_a_commit(way)), None)


def write_times(folder: Path, writes: int) -> dict[str, Times]:
    times: dict[str, Times] = {OURS: [], AUTOMATIC: []}
    for _ in range(10):
        for way, taken in times.items():
            with checkpoints(way), closing(open_store(str(folder / f"timed-{way}"))) as store:
                taken += [timed(partial(add_call, store)) for _ in range(writes // 10)]
    return times


def write_until(way: str, file: Path, deadline: float) -> tuple[int, int]:
    """The number of writes, and the largest WAL seen. Like a hook, it reads before each write."""
    writes = largest = 0
    with checkpoints(way), closing(open_store(str(file))) as store:
        while time.time() < deadline:
            store.model_calls.latest(5, project="p")
            add_call(store, 200)
            writes, largest = writes + 1, max(largest, Path(f"{file}-wal").stat().st_size)
    return writes, largest


def crowd(way: str, file: Path, seconds: float) -> tuple[int, int, float]:
    """The writes that were acknowledged, those that were lost, and the largest WAL in MB."""
    with multiprocessing.Pool(WRITERS) as pool:
        results = pool.starmap(write_until, [(way, file, time.time() + seconds)] * WRITERS)
    writes, sizes = zip(*results, strict=True)
    with closing(open_store(str(file))) as store:
        return sum(writes), sum(writes) - store.model_calls.count(), max(sizes) / 2**20


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--writes", type=int, default=20_000)
    parser.add_argument("--seconds", type=float, default=60)
    given = parser.parse_args()
    ways = (OURS, AUTOMATIC)
    with TemporaryDirectory() as name:
        folder = Path(name)
        losses = {way: round_of_loss(way, folder / f"race-{way}", given.rounds) for way in ways}
        times = write_times(folder, given.writes)
        crowds = {way: crowd(way, folder / f"crowd-{way}", given.seconds) for way in ways}
    rows: dict[str, Callable[[str], str]] = {
        "First round that lost a commit": lambda way: str(losses[way] or "none"),
        "A write, µs": lambda way: spread([each * 1000 for each in times[way]]),
        "Its mean, µs": lambda way: f"{mean(times[way]) * 1000:.0f}",
        f"Writes of {WRITERS} processes": lambda way: f"{crowds[way][0]:,}",
        "Their largest WAL, MB": lambda way: f"{crowds[way][2]:.1f}",
    }
    header = [f"SQLite {sqlite3.sqlite_version}", *ways]
    print_table(header, ([name, *map(cell, ways)] for name, cell in rows.items()))
    return conclude(
        [
            Target("Commits lost", bool(losses[OURS]) + crowds[OURS][1], 0),
            Target("Mean write, ratio", mean(times[OURS]) / mean(times[AUTOMATIC]), 1.2),
            Target("Largest WAL, MB", crowds[OURS][2], 16),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
