"""Hooks when the store is far away, stopped or locked: is the agent told, and is anything lost?

python -m bench.outages [far] [stopped] [locked]

The first two need what `make test-postgres` installs.
"""

import argparse
import json
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.client import PROJECT, Client, serve
from bench.hooks import Agent, write_lock
from bench.timing import Target, conclude
from reflexion_store import open_store
from tests.support.network import Proxy
from tests.support.postgres import Postgres

FAILURES, CLIENTS = 200, 5
DELAY_S, STOPPED_S, LOCKED_S, PATIENCE_S = 0.05, 20, 60, 300
ERROR = "psycopg.OperationalError: connection to the orders database was refused"
LESSON = "Start the orders database before the tests."


class Team:
    """Servers on one store that knows one lesson. Each failure has a command line of its own."""

    def __init__(self, stack: ExitStack, db: Path | str, clients: int = 1) -> None:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        self._db, self._agent = db, Agent(folder / "project", 100)
        self._spool = folder / "reflexion" / "spool"
        own = {"REFLEXION_PLUGIN": "1", "XDG_STATE_HOME": str(folder), "XDG_DATA_HOME": str(folder)}
        self.servers = [
            stack.enter_context(serve(db, self._agent.folder, **own)) for _ in range(clients)
        ]
        analysis = {"whyItFailed": "The database was not running.", "lesson": LESSON}
        self.servers[0].call(
            "reflexion_generate", task="Run the tests", error=ERROR, analysis=analysis
        )
        for server in self.servers:
            server.call("reflexion_query", query="Load the model.")
        self._sent: list[str] = []

    def fail(self, server: Client, number: int) -> bool:
        """Whether the agent was told the lesson."""
        self._sent.append(command := f"pytest tests/test_{number}.py")
        about = {"tool_name": "Bash", "tool_input": {"command": command}}
        event = self._agent.event("PostToolUseFailure", error=f"Exit code 1\n{ERROR}", **about)
        return LESSON in json.dumps(server.call("reflexion_hook", **event))

    def accounts(self, name: str) -> list[Target]:
        """Any later hook stores what waits, so conversations start until nothing does."""
        began = time.monotonic()
        while any(self._spool.glob("*/*")) and time.monotonic() < began + PATIENCE_S:
            self.servers[0].call("reflexion_hook", **self._agent.event("SessionStart"))
            time.sleep(2)
        print(f"{name}: the spool was empty {time.monotonic() - began:.0f} s after the last hook.")
        with closing(open_store(str(self._db))) as store:
            stored = Counter(each.command for each in store.failures.all(project=PROJECT))
        return [
            Target(f"{name}: failures lost", sum(not stored[each] for each in self._sent), 0),
            Target(f"{name}: failures doubled", sum(stored[each] > 1 for each in self._sent), 0),
        ]


def far(stack: ExitStack) -> list[Target]:
    url = stack.enter_context(Postgres()).create_database()
    proxy = stack.enter_context(closing(Proxy(url, DELAY_S)))
    team, before_advice, in_all, took, untold = Team(stack, proxy.url), [], [], [], 0
    for number in range(20):
        _until_still(lambda: proxy.round_trips, 0.5)
        before, started = proxy.round_trips, time.perf_counter()
        untold += not team.fail(team.servers[0], number)
        took.append(time.perf_counter() - started)
        before_advice.append(proxy.round_trips - before)
        _until_still(lambda: proxy.round_trips, 0.5)
        in_all.append(proxy.round_trips - before)
    print(f"Advice after {median(took) * 1000:.0f} ms. Round trips before it: {before_advice}")
    print(f"Round trips in all: {in_all}\n")
    return [
        Target("Far: most round trips before advice", max(before_advice), 6),
        Target("Far: failures with no advice", untold, 0),
    ]


def stopped(stack: ExitStack) -> list[Target]:
    postgres = stack.enter_context(Postgres())
    proxy = stack.enter_context(closing(Proxy(postgres.create_database(), DELAY_S)))
    team, each = Team(stack, proxy.url, CLIENTS), FAILURES // CLIENTS

    def work(client: int) -> None:
        for number in range(each):
            team.fail(team.servers[client], client * each + number)
            time.sleep(3 * STOPPED_S / each)

    with ThreadPoolExecutor(CLIENTS) as threads:
        working = threads.map(work, range(CLIENTS))
        time.sleep(STOPPED_S)
        postgres.stop(crash=True)
        time.sleep(STOPPED_S)
        postgres.start()
        list(working)
    return team.accounts("Stopped")


def locked(stack: ExitStack) -> list[Target]:
    db = Path(stack.enter_context(TemporaryDirectory())) / "reflexion.db"
    team, untold = Team(stack, db), 0
    with write_lock(db):
        started = time.monotonic()
        for number in range(FAILURES):
            untold += not team.fail(team.servers[0], number)
            time.sleep(max(0, started + LOCKED_S * (number + 1) / FAILURES - time.monotonic()))
    return [Target("Locked: failures with no advice", untold, 0), *team.accounts("Locked")]


def _until_still(count: Callable[[], int], quiet_s: float) -> None:
    last = -1
    while last != (last := count()):
        time.sleep(quiet_s)


def main() -> int:
    trials = {each.__name__: each for each in (far, stopped, locked)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", metavar="|".join(trials))
    targets = []
    for name in parser.parse_args().trials or trials:
        with ExitStack() as stack:
            targets += trials[name](stack)
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
