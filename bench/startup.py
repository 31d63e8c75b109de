"""The start-up and the memory of an idle `reflexion serve`, beside a server that does nothing.

python -m bench.startup [--size N] [--rounds N]
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median

from bench.client import Client, serve
from bench.hooks import Agent
from bench.stores import DATABASE, cached_store, scratch, scratch_copy
from bench.timing import Target, conclude, interleave, print_table, spread

EMPTY_SERVER = "from mcp.server.mcpserver import MCPServer; MCPServer('empty').run()"
SETTLING_S = 3
FAILURES = 200


def startup_ms(start: Callable[[], Client]) -> float:
    with start() as client:
        return client.startup_s * 1000


def idle_mb(client: Client) -> float:
    time.sleep(SETTLING_S)
    return client.memory_mb()


def memory_mb(start: Callable[[], Client], agent: Agent) -> dict[str, float]:
    """As one conversation goes on."""
    with start() as server:
        found = {"Idle": idle_mb(server)}
        ordinary = [agent.event("SessionStart"), agent.event("UserPromptSubmit"), agent.edited()]
        for payload in (*ordinary, agent.succeeded("ls"), agent.succeeded()) * 20:
            server.call("reflexion_hook", **payload | {"session_id": "one"})
        found["After ordinary hooks"] = idle_mb(server)
        for _ in range(FAILURES):
            for make in (agent.failed, agent.edited, agent.succeeded):
                server.call("reflexion_hook", **make() | {"session_id": "one"})
        return found | {f"After {FAILURES} failures": idle_mb(server)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=20)
    args = parser.parse_args()
    with scratch() as folder, scratch_copy(cached_store(args.size)) as full:
        agent = Agent(folder / "project", args.size)
        plugin = partial(serve, cwd=agent.folder, REFLEXION_PLUGIN="1", XDG_STATE_HOME=str(folder))
        ours = {
            "A new store": partial(plugin, folder / DATABASE),
            f"{args.size:,} reflections": partial(plugin, full),
        }
        empty = partial(Client, [sys.executable, "-c", EMPTY_SERVER], {}, folder)
        servers = ours | {"An empty server": empty}
        measures = {name: partial(startup_ms, start) for name, start in servers.items()}
        interleave(measures, 1)  # The first start compiles bytecode.
        memory = {name: memory_mb(start, agent) for name, start in ours.items()}
        with empty() as client:
            empty_mb = idle_mb(client)
        times = interleave(measures, args.rounds)
    stages = list(memory["A new store"])
    rows = [[n, spread(times[n]), *(f"{mb:.0f}" for mb in memory[n].values())] for n in ours]
    rows.append(["An empty server", spread(times["An empty server"]), f"{empty_mb:.0f}", "", ""])
    print_table(["Server", "To tools/list, ms", *(f"{stage}, MB" for stage in stages)], rows)
    empty_ms = median(times["An empty server"])
    targets = [Target(f"Start-up, {n}", median(times[n]) / empty_ms, 1.1) for n in ours]
    targets += [
        Target(f"{stage}, {name}", memory[name][stage] / empty_mb, at_most)
        for name in ours
        for stage, at_most in zip(stages, (1.3, 1.3, 1.4), strict=True)
    ]
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
