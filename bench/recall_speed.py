"""Start-up, query and write times and memory as the store grows, with embeddings.

python -m bench.recall_speed [--sizes N...] [--rounds N]
"""

import argparse
import sys

from bench.memories import REFLEXION
from bench.timing import Target, conclude
from bench.workload import QUERIES, START, Figures, measure, print_figures

NOISE = 1.1
"""Medians of equal start-ups differ by up to this much, so it is what "no slower" allows."""


def growth(small: Figures, large: Figures) -> list[Target]:
    limits = {**dict.fromkeys(QUERIES, 4), START: NOISE}
    ratios = [
        Target(f"{what}, 100,000 / 10,000", large.median(what) / small.median(what), limit)
        for what, limit in limits.items()
    ]
    return [*ratios, Target("Peak memory at 100,000, MB", large.peak_mb, 500)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--rounds", type=int, default=200)
    args = parser.parse_args()
    figures = measure({f"{size:,}": (REFLEXION, size) for size in args.sizes}, args.rounds)
    print_figures(figures)
    small, large = figures.get("10,000"), figures.get("100,000")
    return conclude(growth(small, large) if small and large else [])


if __name__ == "__main__":
    sys.exit(main())
