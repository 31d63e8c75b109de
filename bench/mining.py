"""Time and memory of pattern mining, on made-up lessons.

    python bench/mining.py

Each case runs in a new process. Its time includes importing `reflexion.patterns`, and its memory
is that whole process's peak. The baseline is the textbook route to the same linkage: the same
keyword vectors, a full similarity matrix and SciPy.
"""

import json
import random
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import accumulate

SIZES = (200, 10_000)
MAX_SECONDS = {200: 0.2, 10_000: 5.0}
MAX_MEGABYTES = 500

_dice = random.Random(0)
WORDS = [
    "".join(_dice.choice("bdfgklmnprtvz") + _dice.choice("aiou") for _ in range(4))
    for _ in range(20_000)
]
ZIPF = list(accumulate(1 / rank for rank in range(10, len(WORDS) + 10)))


def filler(count: int) -> list[str]:
    return _dice.choices(WORDS, cum_weights=ZIPF, k=count)


def themed(size: int, length: int) -> list[str]:
    """Four of a theme's six words, among others. A theme has ten lessons on average."""
    theme = 1000 + 6 * _dice.randrange(size // 10)
    return _dice.sample(WORDS[theme : theme + 6], 4) + filler(length - 4)


SHAPES: dict[str, Callable[[int], list[str]]] = {
    "themes": lambda size: themed(size, 12),
    "long lessons": lambda size: themed(size, 60),
    "one shared keyword": lambda size: ["timeout", *filler(6)],
    "near-identical": lambda size: ["apply database migrations before starting server", *filler(1)],
    "tiny vocabulary": lambda size: _dice.sample(WORDS[:40], 10),
}


def run_mining(texts: list[str]) -> None:
    from reflexion.patterns import Observation, mine

    mine(Observation(f"r{i}", text, f"role{i % 5}", i, "failure") for i, text in enumerate(texts))


def run_baseline(texts: list[str]) -> None:
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.sparse import csr_array
    from scipy.spatial.distance import squareform

    from reflexion.patterns.cluster import MIN_SIMILARITY
    from reflexion.patterns.words import Reader, keyword_vectors

    columns: dict[str, int] = {}
    cells = [
        (weight, row, columns.setdefault(stem, len(columns)))
        for row, vector in enumerate(keyword_vectors(texts, (), Reader()))
        for stem, weight in vector.items()
    ]
    weights, *places = zip(*cells, strict=True)
    matrix = csr_array((weights, places))
    distances = 1 - squareform((matrix @ matrix.T).toarray(), checks=False).clip(0, 1)
    fcluster(linkage(distances, "average"), 1 - MIN_SIMILARITY, "distance")


RUNNERS = {"mining": run_mining, "baseline": run_baseline}


def measure_here(runner: str, shape: str, size: int) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    texts = [" ".join(SHAPES[shape](size)) for _ in range(size)]
    start = time.process_time()
    RUNNERS[runner](texts)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def measure(runner: str, shape: str, size: int) -> tuple[float, float]:
    command = [sys.executable, __file__, runner, shape, str(size)]
    seconds, megabytes = json.loads(subprocess.check_output(command))
    return seconds, megabytes


def main() -> int:
    print("| Lessons | Reflections | CPU s | MB | Time / baseline | Memory / baseline |")
    print("|---|--:|--:|--:|--:|--:|")
    within_limits = True
    for size in SIZES:
        # The full matrix costs about as much whatever it holds.
        baseline_seconds, baseline_megabytes = measure("baseline", "themes", size)
        print(f"| baseline | {size:,} | {baseline_seconds:.2f} | {baseline_megabytes:.0f} | | |")
        for shape in SHAPES:
            seconds, megabytes = measure("mining", shape, size)
            within_limits &= seconds < MAX_SECONDS[size] and megabytes < MAX_MEGABYTES
            print(
                f"| {shape} | {size:,} | {seconds:.2f} | {megabytes:.0f} "
                f"| {seconds / baseline_seconds:.2f} | {megabytes / baseline_megabytes:.2f} |"
            )
    if not within_limits:
        print(f"Over a limit: {MAX_SECONDS} seconds by size, {MAX_MEGABYTES} MB.", file=sys.stderr)
    return 0 if within_limits else 1


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure_here(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
    else:
        sys.exit(main())
