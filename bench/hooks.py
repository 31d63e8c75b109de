"""What a hook adds to a command: through the server, as a process, and with a broken store.

python -m bench.hooks [--size N] [--rounds N] [--lesson-files N | --rules N]
"""

import argparse
import json
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import count
from operator import truediv
from pathlib import Path
from shutil import rmtree
from statistics import median

from bench.client import REFLEXION, Client, Json, environment, serve, settings
from bench.corpus.failures import LOG_CHARACTERS, queries
from bench.stores import cached_store, scratch_copy
from bench.timing import Target, Times, conclude, interleave, print_table, spread, timed
from reflexion import Reflexion
from reflexion.service.lessons.files import SETTLED_NS

FILES = 200
PINNED = ("Run the tests with `uv run pytest`.", "Never push to main.")
PASSED = {"stdout": "collected 40 items\n\n===== 40 passed in 1.20s ====="}
BARE = "`python -c pass`"
SUCCESS, FAILURE = "A command that succeeds", "A command that fails, with 4 KB of log"


def lesson_file(number: int) -> str:
    """Past the pinned ones, each answers an error with a cause, and one with only its wording."""
    if number < len(PINNED):
        return PINNED[number]
    lesson = f"# Service {number}\n\nRun `make service-{number}` first: it writes the client.\n"
    errors = (
        f"\n## When\n\n    ModuleNotFoundError: No module named 'client_{number}'\n\n"
        f"```\nError: could not reach the registry of service_{number}\nIs it running?\n```\n"
    )
    return lesson + errors


class Agent:
    """Makes the payloads of an agent that works in a small git repository."""

    def __init__(self, folder: Path, size: int, lesson_files: int = 0) -> None:
        self.folder = folder
        self._errors = queries(size, LOG_CHARACTERS)
        self._numbers = count()
        folder.mkdir()
        for number in range(FILES):
            (folder / f"module_{number}.py").write_text(f"value = {number}\n" * 100)
        for number in range(lesson_files):
            file = folder / ".reflexion" / "lessons" / f"lesson-{number}.md"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(lesson_file(number))
        author = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com")
        for arguments in (("init",), ("add", "."), (*author, "commit", "-m", "Begin")):
            subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)

    def event(self, name: str, **fields: object) -> Json:
        """Each is in a conversation of its own, so that no lesson is held back as a repeat."""
        about = {"session_id": f"session-{next(self._numbers)}", "cwd": str(self.folder)}
        return {"hook_event_name": name, **about, **fields}

    def succeeded(self, command: str = "pytest -q") -> Json:
        return self._bash("PostToolUse", command, tool_response=PASSED)

    def failed(self, output: str = "") -> Json:
        error = f"Exit code 1\n{output or next(self._errors).text}"
        return self._bash("PostToolUseFailure", "pytest -q", error=error)

    def edited(self) -> Json:
        file = self.folder / "module_0.py"
        file.write_text(f"value = {next(self._numbers)}\n" * 100)
        return self.event("PostToolUse", tool_name="Edit", tool_input={"file_path": str(file)})

    def _bash(self, name: str, command: str, **fields: object) -> Json:
        return self.event(name, tool_name="Bash", tool_input={"command": command}, **fields)


def through_server(server: Client, agent: Agent, rounds: int) -> dict[str, Times]:
    said: list[Json] = []

    def hook_ms(payload: Json) -> float:
        return timed(lambda: said.append(server.call("reflexion_hook", **payload)))

    def fix_ms() -> float:
        one = {"session_id": agent.event("")["session_id"]}
        hook_ms(agent.failed() | one)
        hook_ms(agent.edited() | one)
        return hook_ms(agent.succeeded() | one)

    measures = {
        "A prompt": lambda: hook_ms(agent.event("UserPromptSubmit")),
        "An edit": lambda: hook_ms(agent.edited()),
        "A command that only looks": lambda: hook_ms(agent.succeeded("ls")),
        SUCCESS: lambda: hook_ms(agent.succeeded()),
        FAILURE: lambda: hook_ms(agent.failed()),
        "The pass that ends a failure": fix_ms,
    }
    interleave(measures, 3)
    times = interleave(measures, rounds)
    if not any("(lesson r_" in json.dumps(each) for each in said):
        raise RuntimeError("No hook recalled a lesson, so something else was timed.")
    return times


def process_ms(variables: Mapping[str, str], payload: Callable[[], Json | None]) -> float:
    given = payload()
    stdin, env = json.dumps(given).encode() if given else b"", environment(variables)
    command = [*REFLEXION, "hook"]
    return timed(
        lambda: subprocess.run(command, input=stdin, env=env, check=True, capture_output=True)
    )


def as_process(variables: Mapping[str, str], agent: Agent, rounds: int) -> dict[str, Times]:
    bare = partial(subprocess.run, [sys.executable, "-c", "pass"])
    measures = {
        BARE: partial(timed, bare),
        "An event that is ignored": partial(process_ms, variables, partial(agent.event, "Stop")),
        "A conversation starts": partial(
            process_ms, variables, partial(agent.event, "SessionStart")
        ),
        FAILURE: partial(process_ms, variables, agent.failed),
    }
    return interleave(measures, rounds)


def relayed(variables: Mapping[str, str], agent: Agent, rounds: int) -> dict[str, Times]:
    """For a process beside a running server, which answers for it."""
    bare = partial(subprocess.run, [sys.executable, "-c", "pass"], env=environment(variables))
    measures = {
        BARE: partial(timed, bare),
        SUCCESS: partial(process_ms, variables, agent.succeeded),
        FAILURE: partial(process_ms, variables, agent.failed),
    }
    return interleave(measures, rounds)


def compare_lesson_files(db: Path, size: int, files: int, rounds: int) -> int:
    """Each hook in two checkouts, of which one has lesson files. Both meet the same failures."""
    cache = db.parent / "cache"
    variables = settings(db) | {"REFLEXION_PLUGIN": "1", "REFLEXION_HOOK_TIMEOUT_S": "60"}
    variables |= {"XDG_STATE_HOME": str(db.parent), "XDG_CACHE_HOME": str(cache)}
    for text in PINNED:  # So that both say as much, and only the files' cost differs.
        subprocess.check_output([*REFLEXION, "pin", text], env=environment(variables))
    served: dict[tuple[str, int], Callable[[], float]] = {}
    alone = served.copy()
    with ExitStack() as stack:
        for number in (0, files):
            agent = Agent(db.parent / f"project-{number}", size, number)
            server = stack.enter_context(serve(db, agent.folder, **variables))
            start = partial(agent.event, "SessionStart")
            for name, payload in (
                ("A subagent starts", partial(agent.event, "SubagentStart", agent_id="helper")),
                (SUCCESS, agent.succeeded),
                (FAILURE, agent.failed),
            ):
                served[f"{name}: server", number] = partial(served_ms, server, payload)
            for name, payload in (("A conversation starts", start), (FAILURE, agent.failed)):
                alone[f"{name}: process", number] = partial(process_ms, variables, payload)
        answered = server.call("reflexion_hook", **agent.failed("No module named 'client_2'"))
        if "lesson-2.md" not in json.dumps(answered):
            raise RuntimeError("No hook recalled a lesson file, so something else was timed.")
        time.sleep(SETTLED_NS / 1e9)
        interleave(served, 3)
        times = interleave(served, rounds)

    def first_ms() -> float:
        rmtree(cache, ignore_errors=True)
        return process_ms(variables, start)

    first = [first_ms() for _ in range(3)]
    times |= interleave(alone, max(rounds // 10, 2))
    names = dict.fromkeys(name for name, _ in times)
    print_table(
        ["Hook", "No files, ms", f"{files} files, ms"],
        ([name, spread(times[name, 0]), spread(times[name, files])] for name in names),
    )
    print(f"A clone's first hook, which parses every file: {median(first):.0f} ms\n")
    # Round by round, since one round's two hooks had the same failure and the same noise.
    ratios = {name: median(map(truediv, times[name, files], times[name, 0])) for name in names}
    return conclude([Target(f"{name}, ratio", ratio, 1.2) for name, ratio in ratios.items()])


def compare_rules(db: Path, size: int, rules: int, rounds: int) -> int:
    """The hooks around a call that none of so many rules holds."""
    variables = settings(db) | {"REFLEXION_PLUGIN": "1", "XDG_STATE_HOME": str(db.parent)}
    agent = Agent(db.parent / "project", size)
    with Reflexion(db=db, project=variables["REFLEXION_PROJECT"], embeddings="off") as memory:
        for n in range(rules):
            memory.pin(f"Mind step {n}.", before=[f"make step-{n}", f"src/**/*.gen{n}.ts"])

    def call(tool: str, **given: str) -> Callable[[], Json]:
        return partial(agent.event, "PreToolUse", tool_name=tool, tool_input=given)

    command = call("Bash", command="cd src && make test 2>&1 | tail -n 20")
    payloads: dict[str, Callable[[], Json]] = {
        "Before a command": command,
        "Before an edit": call("Edit", file_path="src/module_0.py"),
        "After a batch": partial(agent.event, "PostToolBatch"),
    }
    bare = partial(subprocess.run, [sys.executable, "-c", "pass"], env=environment(variables))
    held = call("Bash", command="make step-0")
    with serve(db, agent.folder, **variables) as server:
        served = {name: partial(served_ms, server, each) for name, each in payloads.items()}
        served["An event that is ignored"] = partial(
            served_ms, server, partial(agent.event, "Stop")
        )
        interleave(served, 10)
        if "Mind step 0." not in json.dumps(server.call("reflexion_hook", **held())):
            raise RuntimeError("No call was held, so something else was timed.")
        times = interleave(served, rounds)
        beside = {
            BARE: partial(timed, bare),
            "As a process": partial(process_ms, variables, command),
        }
        times |= interleave(beside, rounds)
    print_table([f"With {rules} rules", "ms"], ([name, spread(e)] for name, e in times.items()))
    ratio = median(times["As a process"]) / median(times[BARE])
    targets = [Target(f"{name}, ms", median(times[name]), 5) for name in payloads]
    return conclude([*targets, Target("As a process beside a server, ratio", ratio, 3)])


def served_ms(server: Client, payload: Callable[[], Json]) -> float:
    return timed(partial(server.call, "reflexion_hook", **payload()))


@contextmanager
def write_lock(db: Path) -> Iterator[None]:
    with closing(sqlite3.connect(db)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        yield


def faults(db: Path) -> Iterator[tuple[str, Path | str]]:
    """Each store is broken for as long as its turn lasts."""
    with write_lock(db):
        yield "Locked", db
    (corrupt := db.with_name("corrupt.db")).write_text("Not a database. " * 100)
    yield "Corrupt", corrupt
    yield "Missing", db.parent / "missing" / db.name
    with socket.create_server(("127.0.0.1", 0)) as silent:
        yield "PostgreSQL that never answers", f"postgresql://127.0.0.1:{silent.getsockname()[1]}/x"


def slowest_ms(variables: Mapping[str, str], agent: Agent) -> tuple[float, float]:
    """Of every kind of hook and an empty payload: as a process, and through the server."""
    starts = partial(agent.event, "SessionStart")
    acts = partial(agent.event, "PreToolUse", tool_name="Bash", tool_input={"command": "git push"})
    payloads = (starts, acts, agent.failed, agent.edited, agent.succeeded, dict[str, object])
    alone = max(process_ms(variables, each) for each in payloads)
    with serve(variables["REFLEXION_DB"], agent.folder, **variables) as server:
        served = max(timed(partial(server.call, "reflexion_hook", **each())) for each in payloads)
    return alone, served


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--lesson-files", type=int, help="compare so many with none, instead")
    parser.add_argument("--rules", type=int, help="time a call that none of so many rules holds")
    options = parser.parse_args()
    with scratch_copy(cached_store(options.size)) as db:
        if options.rules:
            return compare_rules(db, options.size, options.rules, options.rounds)
        if options.lesson_files:
            return compare_lesson_files(db, options.size, options.lesson_files, options.rounds)
        agent = Agent(db.parent / "project", options.size)
        plugin = {"REFLEXION_PLUGIN": "1", "XDG_STATE_HOME": str(db.parent)}
        with serve(db, agent.folder, **plugin) as server:
            served = through_server(server, agent, options.rounds)
            beside = relayed(settings(db) | plugin, agent, options.rounds)
        unhurried = {"REFLEXION_HOOK_TIMEOUT_S": "60"}  # A hook that gave up would look quick.
        alone = as_process(settings(db) | plugin | unhurried, agent, max(options.rounds // 10, 2))
        broken = {name: slowest_ms(settings(each) | plugin, agent) for name, each in faults(db)}

    tables = {"Through the server": served, "Beside a server": beside, "Alone": alone}
    for title, times in tables.items():
        print_table([title, "ms"], ([name, spread(each)] for name, each in times.items()))
    print_table(
        ["Store", "Slowest `reflexion hook`, ms", "Slowest through the server, ms"],
        ([name, *(f"{ms:.0f}" for ms in slowest)] for name, slowest in broken.items()),
    )
    bare_ms = median(beside[BARE])
    return conclude(
        [
            Target("Added to a success, ms", median(served[SUCCESS]), 10),
            Target("Added to a failure, ms", median(served[FAILURE]), 50),
            Target("A success beside a server, ratio", median(beside[SUCCESS]) / bare_ms, 4),
            Target("A failure beside a server, ratio", median(beside[FAILURE]) / bare_ms, 6),
            Target("A failure alone, ratio", median(alone[FAILURE]) / median(alone[BARE]), 20),
            Target("Slowest with a broken store, ms", max(map(max, broken.values())), 2000),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
