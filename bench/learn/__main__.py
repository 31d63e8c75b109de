"""`reflexion learn` beside the hooks: what it learns, how fast, and in how much memory.

python -m bench.learn [speed] [growth] [helped] [--shared DIR] [--sessions N] [--hooked N]

It needs recorded sessions and their scorer, which are not in this repository: DIR/data/sessions
and DIR/score. It runs on POSIX only.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from bench.client import REFLEXION, Client, Json, environment
from bench.learn.sessions import read_sessions, recut, write_log
from bench.timing import Target, conclude, print_table, timed

COMMANDS = 50
PLUGIN = {"REFLEXION_PLUGIN": "1", "REFLEXION_HOOK_TIMEOUT_S": "60"}


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    added: Json
    longest_wait_ms: float

    def row(self, name: str) -> list[str]:
        figures = (f"{self.wall_s:.2f}", f"{self.cpu_s:.2f}", f"{self.peak_mb:.0f}")
        return [name, *figures, *(f"{self.added[e]:,}" for e in ("commands", "failures", "fixes"))]


class Hooks:
    """A server for the scorer to call. It is sent only the events that the plugin sends."""

    def __init__(self, server: Client) -> None:
        self.server, self.wall_s = server, 0.0

    def call(self, tool: str, /, **payload: object) -> Json:
        if payload["hook_event_name"] == "PreToolUse":
            return {}
        began = time.perf_counter()
        said = self.server.call(tool, **payload)
        self.wall_s += time.perf_counter() - began
        return said

    def cpu_s(self) -> float:
        """With that of git."""
        return float(sum(psutil.Process(self.server.pid).cpu_times()[:4]))


@contextmanager
def hooks(db: Path, project: Path) -> Iterator[Hooks]:
    with Client([*REFLEXION, "serve"], {"REFLEXION_DB": str(db), **PLUGIN}, project) as server:
        yield Hooks(server)


def repository(folder: Path) -> Path:
    subprocess.run(["git", "init", "-q", str(folder)], check=True)
    return folder.resolve()


def learn(db: Path, logs: Path) -> Usage:
    """Meanwhile another writer asks for the lock now and then, as a hook would."""
    began, waits = time.perf_counter(), [0.0]
    command, env = (
        [*REFLEXION, "learn", "--json", str(logs)],
        environment({"REFLEXION_DB": str(db)}),
    )
    with tempfile.TemporaryFile() as out, subprocess.Popen(command, env=env, stdout=out) as process:
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            time.sleep(0.01)
            if time.perf_counter() - began > 2 + len(waits) / 4:
                with closing(sqlite3.connect(db, timeout=60)) as other:
                    waits.append(timed(lambda: other.execute("BEGIN IMMEDIATE")))
        wall_s, used = time.perf_counter() - began, ended[2]
        out.seek(0)
        peak_mb = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        return Usage(wall_s, used.ru_utime + used.ru_stime, peak_mb, json.load(out), max(waits))


def written(sessions: Iterable[Json], folder: Path) -> Path:
    for number, session in enumerate(sessions):
        project = folder / session["project"]
        write_log(
            session, number, project if project.exists() else repository(project), folder / "logs"
        )
    return folder / "logs"


def speed(scorer: Any, files: list[Path], folder: Path, sessions: int, hooked: int) -> list[Target]:
    logs = written(recut(files, sessions, COMMANDS), folder)
    first, second = (learn(folder / "learned.db", logs) for _ in range(2))
    wall_s = cpu_s = 0.0
    sample = list(islice(recut(files, sessions, COMMANDS), 0, None, max(1, sessions // hooked)))
    for name in sorted({each["project"] for each in sample}):
        with hooks(folder / "hooked.db", folder / name) as server:
            server.call("reflexion_hook", hook_event_name="SessionStart")
            server.wall_s, before_s = 0, server.cpu_s()
            for session in (each for each in sample if each["project"] == name):
                list(scorer.replay(server, folder / name, session))
            wall_s, cpu_s = wall_s + server.wall_s, cpu_s + server.cpu_s() - before_s
    wall_s, cpu_s = (each * sessions / len(sample) for each in (wall_s, cpu_s))
    print_table(
        [f"{sessions:,} sessions", "s", "CPU s", "MB", "Commands", "Failures", "Fixes"],
        [
            [f"Hooks, scaled from {len(sample):,}", f"{wall_s:.2f}", f"{cpu_s:.2f}", *[""] * 4],
            first.row("`learn`"),
            second.row("`learn` again"),
        ],
    )
    return [
        Target("Time, in tenths of the hooks'", 10 * first.wall_s / wall_s, 1),
        Target("CPU time, in tenths of the hooks'", 10 * first.cpu_s / cpu_s, 1),
        Target("A second run, in twentieths of the first", 20 * second.cpu_s / first.cpu_s, 1),
        Target("Commands that a second run adds", second.added["commands"], 0),
        Target("Memory, MB", first.peak_mb, 300),
        Target("Another writer's longest wait, ms", first.longest_wait_ms, 800),
    ]


def growth(files: list[Path], folder: Path, sessions: int) -> list[Target]:
    logs = written(recut(files, sessions, COMMANDS), folder)
    first, second = (learn(folder / "learned.db", logs) for _ in range(2))
    print_table(
        [f"{sessions:,} sessions", "s", "CPU s", "MB", "Commands", "Failures", "Fixes"],
        [first.row("`learn`"), second.row("`learn` again")],
    )
    return [Target("Memory at ten times the size, MB", first.peak_mb, 300)]


def second_half(scorer: Any, file: Path, folder: Path, *, from_logs: bool) -> Counter[str]:
    sessions, project = read_sessions(file), repository(folder / "project")
    half, tally = len(sessions) // 2, Counter[str]()
    cures: dict[str, list[list[str]]] = {}
    if from_logs:
        for number, session in enumerate(sessions[:half]):
            write_log(session, number, project, folder / "logs")
        learn(folder / "r.db", folder / "logs")
    with hooks(folder / "r.db", project) as server:
        for number, session in enumerate(sessions):
            is_past = from_logs and number < half  # Its files are still written.
            for step in scorer.replay(_Deaf() if is_past else server, project, session):
                tally += scorer.judge(step, cures) if number >= half else Counter()
                for cause, cure in step.get("overcomes", []):
                    cures.setdefault(cause, []).append(cure)
    return tally


class _Deaf:
    def call(self, tool: str, /, **payload: object) -> Json:
        return {}


def helped(scorer: Any, files: list[Path], folder: Path) -> list[Target]:
    rows, hooked, learned = [], Counter[str](), Counter[str]()

    def row(name: str, *both: Counter[str]) -> list[str]:
        counts = (each[key] for key in ("helped", "briefed", "misled") for each in both)
        return [name, *map(str, (both[0]["curable"], *counts))]

    for file in files:
        name = file.name.split(".")[0]
        both = [
            second_half(scorer, file, folder / f"{name}{e}", from_logs=e) for e in (False, True)
        ]
        hooked, learned = hooked + both[0], learned + both[1]
        rows.append(row(name, *both))
    header = [
        f"{key}: {way}" for key in ("Helped", "Briefed", "Misled") for way in ("hooks", "logs")
    ]
    print_table(["Second half of", "Curable", *header], [*rows, row("All", hooked, learned)])
    return [
        Target(
            "Share of the hooks' help that is lost", 1 - learned["helped"] / hooked["helped"], 0.1
        )
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "growth", "helped"])
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--sessions", type=int, default=1000)
    parser.add_argument("--hooked", type=int, default=1000, help="how many go through the hooks")
    options = parser.parse_args()
    if not (files := sorted(options.shared.glob("data/sessions/*/*.jsonl.gz"))):
        sys.exit(f"Nothing was measured: {options.shared} has no data/sessions. Give --shared DIR.")
    sys.path.append(str(options.shared / "score"))
    scorer, targets = import_module("sessions"), []
    for part in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch).resolve()
            match part:
                case "speed":
                    targets += speed(scorer, files, folder, options.sessions, options.hooked)
                case "growth":
                    targets += growth(files, folder, 10 * options.sessions)
                case "helped":
                    targets += helped(scorer, files, folder)
                case _:
                    parser.error(f"There is no part named {part}.")
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
