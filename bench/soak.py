"""Two HTTP replicas under load, while one is killed and their PostgreSQL crashes.

    python -m bench.soak [--clients 32] [--seconds 60] [--no-embeddings]

Everything runs on loopback, in processes that this starts and ends. Each client writes once for
every three queries, and sends a call that failed again, unchanged, to the next replica.
"""

import argparse
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import count, cycle
from random import Random

from bench.client import PROJECT, REFLEXION, environment, settings
from bench.replicas import QUERY, WRITE, Agent, Answered, replica
from bench.timing import Target, conclude, print_table, spread
from reflexion_store import open_store
from tests.support.postgres import Postgres

OUTAGE_S = 2


@dataclass(frozen=True)
class Soaked:
    agents: list[Agent]
    began: float
    killed: float
    crashed: float
    restarted: float
    cpu_s: float
    """Of both replicas."""
    lost: int
    doubled: int

    @property
    def calls(self) -> list[Answered]:
        return [call for agent in self.agents for call in agent.answered]

    def waits_s(self, since: float) -> list[float]:
        """For each client that was still at work, how long it was until its next answer."""
        answers = ([c.ended for c in agent.answered if c.ended > since] for agent in self.agents)
        return sorted(ended[0] - since for ended in answers if ended)


def soak(*, clients: int, seconds: float, embeddings: bool) -> Soaked:
    """A replica is killed after a third of the time, and the database after two thirds."""
    with Postgres(durable=True) as postgres, ExitStack() as stack:
        url = postgres.create_database()
        variables = environment(
            settings(url) | ({} if embeddings else {"REFLEXION_EMBEDDINGS": "off"})
        )
        create = [*REFLEXION, "token", "create", "soak", "--project", PROJECT]
        token = subprocess.run(create, env=variables, check=True, capture_output=True, text=True)
        replicas = [stack.enter_context(replica(variables)) for _ in range(2)]
        addresses = [each.address for each in replicas]
        agents = [
            Agent(token.stdout.strip(), cycle(addresses[:: 1 if number % 2 else -1]))
            for number in range(clients)
        ]
        numbers, began = count(), time.monotonic()
        cpu_s = -sum(each.cpu_s() for each in replicas)
        with ThreadPoolExecutor(clients) as pool:
            working = [
                pool.submit(agent.work, numbers, began + seconds, Random(seed))
                for seed, agent in enumerate(agents)
            ]
            time.sleep(seconds / 3)
            cpu_s += replicas[0].cpu_s()
            replicas[0].process.kill()
            killed = time.monotonic()
            time.sleep(seconds / 3)
            crashed = time.monotonic()
            postgres.stop(crash=True)
            time.sleep(OUTAGE_S)
            postgres.start()
            restarted = time.monotonic()
            for each in working:
                each.result()
        cpu_s += replicas[1].cpu_s()
        writes = [call for agent in agents for call in agent.answered if call.tool == WRITE]
        return Soaked(agents, began, killed, crashed, restarted, cpu_s, *_audit(url, writes))


def _audit(url: str, writes: list[Answered]) -> tuple[int, int]:
    """How many acknowledged writes the database lacks any part of, and how many it has twice."""
    with closing(open_store(url)) as store:
        failures, occurrences = store.failures.all(), store.occurrences.all()
        kept = {each.id for each in (*failures, *store.reflections.all())}
    counts = [Counter(each.task_id for each in rows) for rows in (failures, occurrences)]
    lost = sum(
        not {call.result["failureId"], call.result["reflection"]["id"]} <= kept
        or not all(each[call.case.id] for each in counts)
        for call in writes
    )
    return lost, sum(any(each[call.case.id] > 1 for each in counts) for call in writes)


def report(soaked: Soaked) -> int:
    calls = soaked.calls
    ended = max(call.ended for call in calls)
    phases = {
        "Whole run": (soaked.began, ended),
        "Two replicas": (soaked.began, soaked.killed),
        "One replica": (soaked.killed, soaked.crashed),
        "After the restart": (soaked.restarted, ended),
    }
    rows = []
    for name, (start, end) in phases.items():
        within = [call for call in calls if start <= call.ended <= end]
        times = [
            [(call.ended - call.began) * 1000 for call in within if call.tool in tools]
            for tools in ([WRITE, QUERY], [QUERY], [WRITE])
        ]
        spreads = [spread(each) if len(each) > 1 else "too few" for each in times]
        rows.append([name, f"{len(within) / (end - start):.0f}", *spreads])
    print_table(["Median (95th percentile)", "Calls/s", "Any, ms", "Query, ms", "Write, ms"], rows)

    writes = [call for call in calls if call.tool == WRITE]
    queries = [call for call in calls if call.tool == QUERY]
    resent = [call for call in writes if call.setbacks]
    after_kill, after_restart = map(soaked.waits_s, (soaked.killed, soaked.restarted))
    found = sum(call.case.lesson in call.result["applicableLessons"] for call in queries)
    semantic = sum(call.result["semantic"] for call in queries)
    facts = {
        "Replicas' CPU time per call, ms": f"{soaked.cpu_s / len(calls) * 1000:.0f}",
        "Writes acknowledged": f"{len(writes)}",
        "Writes sent again": f"{len(resent)}",
        "... that had been committed": f"{sum(c.result['status'] == 'merged' for c in resent)}",
        "Queries that found their write": f"{found / len(queries):.1%}",
        "Queries that used embeddings": f"{semantic / len(queries):.1%}",
        "Kill to every client served, s": f"{after_kill[-1]:.1f}",
        "Database down, s": f"{soaked.restarted - soaked.crashed:.1f}",
        "Database up to first answer, s": f"{after_restart[0]:.1f}",
        "... to every client served, s": f"{after_restart[-1]:.1f}",
    }
    setbacks = Counter(setback for call in calls for setback in call.setbacks)
    facts |= {f"Failed sends: {name}": str(times) for name, times in setbacks.items()}
    print_table(["", "Measured"], facts.items())
    return conclude(
        [Target("Writes lost", soaked.lost, 0), Target("Writes doubled", soaked.doubled, 0)]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--embeddings", action=argparse.BooleanOptionalAction, default=True)
    return report(soak(**vars(parser.parse_args())))


if __name__ == "__main__":
    sys.exit(main())
