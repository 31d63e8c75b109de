"""`reflexion import`, and the first `stats` on what it brought.

python -m bench.imports [--size N] [--against CHECKOUT]

CHECKOUT is the folder of another version, such as `git worktree add` makes.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from bench.client import REFLEXION, environment, serve, settings
from bench.stores import DATABASE, MODEL, load, scratch, scratch_copy
from bench.timing import Target, conclude, print_table, timed
from reflexion.search.embeddings import Embedder
from reflexion.service.lessons.surveyor import NOT_COUNTED

PACKAGES = ("server", "prompts", "store")


def import_s(db: Path, size: int, **variables: str) -> tuple[float, float]:
    """By the clock, and in CPU time."""
    before = sum(os.times()[2:4])
    return load(db, size, **variables), sum(os.times()[2:4]) - before


def stats_ms(ask: Callable[[], object]) -> tuple[float, float]:
    """The first, and those after the patterns have been mined."""
    first = timed(ask)
    while NOT_COUNTED in str(ask()):
        time.sleep(2)
    return first, median(timed(ask) for _ in range(5))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--against", type=Path)
    args = parser.parse_args()
    Embedder(MODEL).download()  # For a version that embeds as it imports.
    with scratch() as folder, scratch() as others:
        imports = {"This version": import_s(db := folder / DATABASE, args.size)}
        if args.against:
            path = os.pathsep.join(str(args.against.resolve() / each) for each in PACKAGES)
            imports["The other version"] = import_s(others / DATABASE, args.size, PYTHONPATH=path)
        with scratch_copy(db) as copy, serve(copy, copy.parent) as server:
            time.sleep(3)  # A conversation does not begin with `stats`.
            stats = {"The tool": stats_ms(partial(server.call, "reflexion_stats"))}
        command, env = [*REFLEXION, "stats", "--json"], environment(settings(db))
        stats["The command"] = stats_ms(partial(subprocess.check_output, command, env=env))
    print_table(
        ["Import", "s", "CPU s"], ([n, *map("{:.1f}".format, t)] for n, t in imports.items())
    )
    print_table(
        ["Stats", "First, ms", "Later, ms"],
        ([n, *map("{:.0f}".format, t)] for n, t in stats.items()),
    )
    targets = [
        Target(f"{n}, first / later", first / later, 3) for n, (first, later) in stats.items()
    ]
    if other := imports.get("The other version"):
        targets.append(Target("Import / the other's", imports["This version"][0] / other[0], 0.25))
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
