"""Reflexion beside the fastest MCP memory and the nearest one, on the same failures.

python -m bench.peers [--size N] [--rounds N] [--fastest-only]

The peers are installed into .cache/bench/. That needs npm, and micromamba if this Python's
sqlite3 cannot load extensions.
"""

import argparse
import sys

from bench.memories import BRIEF_GRAPH, GRAPH, REFLEXION, SERVICE
from bench.timing import Target, conclude
from bench.workload import QUERIES, START, WRITE, measure, print_figures

AT_MOST = dict(zip((*QUERIES, WRITE), (0.25, 0.3, 0.15), strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--fastest-only", action="store_true", help="Leave out the other peers.")
    args = parser.parse_args()
    memories = (REFLEXION, BRIEF_GRAPH, *(() if args.fastest_only else (GRAPH, SERVICE)))
    figures = measure({memory.name: (memory, args.size) for memory in memories}, args.rounds)
    print_figures(figures)

    def against(peer: str, what: str, at_most: float) -> Target:
        ratio = figures[REFLEXION.name].median(what) / figures[peer].median(what)
        return Target(f"{what} / {peer}'s", ratio, at_most)

    targets = [against(BRIEF_GRAPH.name, what, most) for what, most in AT_MOST.items()]
    if SERVICE in memories:
        memory = figures[REFLEXION.name].peak_mb / figures[SERVICE.name].peak_mb
        targets.append(against(SERVICE.name, START, 1))
        targets.append(Target(f"Peak memory / {SERVICE.name}'s", memory, 1))
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
