"""Compare the mining methods on real data, which lies in `../shared/data` beside the checkout.

    python bench/mining_quality.py

`hybrid` is left out, with a note, if the embedding model is not on this machine.
"""

import json
import random
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import mean

import numpy as np

from bench.stores import MODEL
from reflexion.patterns import Cluster, Embed, Observation, mine
from reflexion.search.embeddings import Embedder
from reflexion.text.errors import focus

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
TROUBLE = re.compile(r"error|exception|fail|fatal|cannot|not found|unable", re.IGNORECASE)
TOP = 10
SAMPLES = 20

Miner = Callable[[Sequence[Observation]], list[Cluster]]


def troubled_lines(log: str) -> list[str]:
    return [line for line in log.splitlines() if TROUBLE.search(line)] or log.splitlines()[-3:]


def last_lines(log: str) -> str:
    lines = [line for line in log.strip().splitlines() if not line.lstrip().startswith("at ")]
    return "\n".join(lines[-5:])


ERROR_LINES: dict[str, Callable[[str], str]] = {
    "every line with an error word": lambda log: "\n".join(troubled_lines(log)),
    "the first three such lines": lambda log: "\n".join(troubled_lines(log)[:3]),
    "the lines that recall picks": focus,
    "the last five lines but frames": last_lines,
}


def labelled_logs(suite: str) -> list[tuple[str, str]]:
    lines = (DATA / "recall" / suite / "queries.jsonl").read_text("utf-8").splitlines()
    return [(row["group"], row["query"]) for row in map(json.loads, lines) if row["group"]]


def purity(miner: Miner, logs: Sequence[tuple[str, str]], rule: Callable[[str], str]) -> str:
    """The share of the top patterns' members that are in their pattern's main group."""
    top = miner(
        [Observation(str(i), rule(log), "ops", i, "failure") for i, (_, log) in enumerate(logs)]
    )[:TOP]
    groups = [Counter(logs[int(i)][0] for i in cluster.reflection_ids) for cluster in top]
    members = sum(group.total() for group in groups)
    return f"{sum(max(group.values()) for group in groups) / members:.0%} of {members}"


def team_history() -> list[Observation]:
    history = json.loads((DATA / "team-history" / "rotation.json").read_text("utf-8"))["history"]
    return [
        Observation(
            reflection_id=str(entry["cycle"]),
            lesson=entry["reflection"]["whatWorked"].split("Lesson:")[-1],
            role=entry["role"],
            cycle=entry["cycle"],
            outcome=entry["reflection"]["outcome"],
        )
        for entry in history
    ]


def counts(clusters: Sequence[Cluster]) -> tuple[int, ...]:
    patterns = [cluster for cluster in clusters if cluster.confidence >= 0.5]
    return (
        len(patterns),
        sum(pattern.cross_role for pattern in patterns),
        sum(pattern.confidence >= 0.7 for pattern in patterns),
        sum(pattern.size for pattern in patterns),
        max((cluster.size for cluster in clusters), default=0),
    )


def load_embed() -> Embed | None:
    model = Embedder(MODEL).model(wait=True)
    if model is None:
        return None
    embed_one = cache(lambda text: model.embed([text], max_tokens=128)[0])
    return lambda texts: np.stack([embed_one(text) for text in texts])


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def compare_on_logs(miners: dict[str, Miner]) -> None:
    docker, junit = labelled_logs("docker-build-logs"), labelled_logs("junit-traces")
    both = docker + junit
    rows = [
        ["both", name, *(purity(miner, both, rule) for miner in miners.values())]
        for name, rule in ERROR_LINES.items()
    ]
    name, rule = next(iter(ERROR_LINES.items()))
    rows += [
        [suite, name, *(purity(miner, logs, rule) for miner in miners.values())]
        for suite, logs in (("Docker", docker), ("JUnit", junit))
    ]
    print_table(["Logs", "Lesson", *miners], rows)


def compare_on_history(miners: dict[str, Miner]) -> None:
    history = team_history()
    halves = [random.Random(seed).sample(history, len(history) // 2) for seed in range(SAMPLES)]
    rows = []
    for name, stores in ((f"all {len(history)}", [history]), ("random halves", halves)):
        for method, miner in miners.items():
            columns = zip(*(counts(miner(store)) for store in stores), strict=True)
            rows.append([name, method, *(f"{round(mean(column), 1):g}" for column in columns)])
    header = ["Reflections", "Method", "From 0.5", "Cross-role", "From 0.7", "Members", "Largest"]
    print_table(header, rows)


def main() -> None:
    if not DATA.is_dir():
        print(f"Skipped: there is no data in {DATA}.")
        return
    miners: dict[str, Miner] = {"keyword": mine, "jaccard": partial(mine, method="jaccard")}
    if embed := load_embed():
        miners["hybrid"] = partial(mine, method="hybrid", embed=embed)
    else:
        print(f"Skipped hybrid: {MODEL} is not on this machine. `reflexion doctor` downloads it.\n")
    compare_on_logs(miners)
    compare_on_history(miners)


if __name__ == "__main__":
    main()
