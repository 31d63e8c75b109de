"""What `terminal_exec` adds to a command, and what a flood of output costs the server.

python -m bench.terminal [--rounds N] [--megabytes N]
"""

import argparse
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from bench.client import Client, serve
from bench.stores import DATABASE, scratch
from bench.timing import Target, conclude, interleave, print_table, spread, timed

ERROR = "src/ledger.c:88:14: error: 'balance' undeclared (first use in this function)"
# The error is in the middle, where keeping only the head and the tail would lose it.
FLOOD = """\
import sys
block = "".join(f"[{{n}}/1000] Compiling module_{{n}}".ljust(99, ".") + "\\n" for n in range(1000))
for number in range({megabytes} * 10):
    if number == {megabytes} * 5:
        print({error!r})
    sys.stdout.write(block)
sys.exit(2)
"""


def overhead(client: Client, folder: Path, rounds: int) -> Target:
    calls: dict[str, Callable[[], object]] = {
        "subprocess.run": partial(subprocess.run, ["true"], cwd=folder, capture_output=True),
        "terminal_exec": partial(client.call, "terminal_exec", command="true", shell="bash"),
    }
    times = interleave({name: partial(timed, call) for name, call in calls.items()}, rounds)
    print_table(["`true` through", "ms"], ([name, spread(times[name])] for name in times))
    bare, ours = map(median, times.values())
    return Target("Added to a command, ms", ours - bare, 15)


def flood(client: Client, megabytes: int) -> list[Target]:
    program = FLOOD.format(megabytes=megabytes, error=ERROR)
    before, started = client.memory_mb(), time.perf_counter()
    result = client.call(
        "terminal_exec",
        command=shlex.join([sys.executable, "-c", program]),
        shell="bash",
        timeoutMs=200_000,
    )
    seconds, peak = time.perf_counter() - started, client.peak_mb()
    output = result["stdout"] + result["stderr"]
    print_table(
        ["Output, MB", "Seconds", "Server before, MB", "Peak, MB", "Characters returned"],
        [[str(megabytes), f"{seconds:.1f}", f"{before:.0f}", f"{peak:.0f}", f"{len(output):,}"]],
    )
    return [
        Target("The server's growth, MB", peak - before, 100),
        Target("Errors lost from the reply", ERROR not in output or result["exitCode"] != 2, 0),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=300)
    parser.add_argument("--megabytes", type=int, default=500)
    args = parser.parse_args()
    with scratch() as folder, serve(folder / DATABASE, folder) as client:
        # A failure loads the embedding model, which is no cost of the commands that follow.
        client.call("terminal_exec", command="echo 'error: no such table' >&2; exit 1")
        targets = [overhead(client, folder, args.rounds), *flood(client, args.megabytes)]
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
