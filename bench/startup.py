"""From spawning `reflexion serve` to its list of tools, beside a server that does nothing.

python -m bench.startup [--rounds N]
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from statistics import median

from bench.client import Client, serve
from bench.stores import DATABASE, scratch
from bench.timing import Target, conclude, interleave, print_table, spread

EMPTY_SERVER = "from mcp.server.mcpserver import MCPServer; MCPServer('empty').run()"


def startup_ms(start: Callable[[], Client]) -> float:
    with start() as client:
        return client.startup_s * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds
    with scratch() as folder:
        servers = {
            "Reflexion": partial(serve, folder / DATABASE, folder),
            "An empty server": partial(Client, [sys.executable, "-c", EMPTY_SERVER], {}, folder),
        }
        measures = {name: partial(startup_ms, start) for name, start in servers.items()}
        interleave(measures, 1)  # The first start compiles bytecode.
        times = interleave(measures, rounds)
    print_table(["Server", "To tools/list, ms"], ([name, spread(times[name])] for name in times))
    ours, empty = map(median, times.values())
    return conclude([Target("Start-up / an empty server's", ours / empty, 1.3)])


if __name__ == "__main__":
    sys.exit(main())
