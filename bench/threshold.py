"""Whether `auto` comes to sort a team's patterns as their reviewer would.

    python -m bench.threshold

The reviewer accepts from a hidden level up, errs one time in ten, and decides on what `suggest`
shows. The history lies in `../shared/data` beside the checkout.
"""

import random
import shutil
from pathlib import Path
from statistics import mean, quantiles
from tempfile import TemporaryDirectory

from bench.mining_quality import DATA, print_table
from reflexion.patterns.scores import REVIEW_FROM, USUAL_THRESHOLD
from reflexion.service.base.arguments import WritingRequest
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons.accepted import AcceptRequest, DecisionRequest, accept, reject
from reflexion.service.lessons.patterns import PatternsRequest, patterns, suggestions
from reflexion.service.transfer.commands import import_file
from reflexion_store.records import PatternStatus

LEVELS = 0.45, 0.6, 0.8
DECISIONS = 15
ERRS = 0.1
SEEDS = 40


def opened(db: Path | str) -> Workspace:
    return Workspace(db=str(db), project="team", embeddings="off")


def review(workspace: Workspace, level: float, chance: random.Random) -> float:
    """Returns what `auto` has become."""
    request = PatternsRequest(threshold="auto", status=PatternStatus.CANDIDATE, max_patterns=100)
    left = DECISIONS
    while left and (shown := suggestions(workspace, request).patterns[:left]):
        for pattern in shown:
            if (pattern.confidence >= level) != (chance.random() < ERRS):
                accept(workspace, AcceptRequest(id=pattern.id))
            else:
                reject(workspace, DecisionRequest(id=pattern.id))
        left -= len(shown)
    assert not left, "`suggest` ran out of patterns"
    return patterns(workspace, PatternsRequest(threshold="auto")).threshold


def row(history: Path, confidences: list[float], level: float) -> list[str]:
    def agreement(threshold: float) -> float:
        return mean((each >= threshold) == (each >= level) for each in confidences)

    learned = []
    for seed in range(SEEDS):
        workspace = opened(shutil.copy(history, history.with_name(f"{level}-{seed}.db")))
        learned.append(review(workspace, level, random.Random(f"{level} {seed}")))
        workspace.close()
    low, middle, high = quantiles(learned, n=10)[::4]
    scores, fixed = list(map(agreement, learned)), agreement(USUAL_THRESHOLD)
    better, worse = sum(each > fixed for each in scores), sum(each < fixed for each in scores)
    return [
        str(level),
        f"{middle:.2f} ({low:.2f} to {high:.2f})",
        *(f"{share:.1%}" for share in (mean(scores), fixed, agreement(REVIEW_FROM))),
        f"{better} / {SEEDS - better - worse} / {worse}",
    ]


def main() -> None:
    if not DATA.is_dir():
        print(f"Skipped: there is no data in {DATA}.")
        return
    with TemporaryDirectory() as folder:
        history = Path(folder, "history.db")
        workspace = opened(history)
        import_file(workspace, WritingRequest(), DATA / "team-history" / "rotation.json")
        found = patterns(workspace, PatternsRequest(threshold=0, max_patterns=100)).patterns
        workspace.close()
        print(f"{len(found)} patterns, {DECISIONS} decisions, {SEEDS} seeds.\n")
        rows = [row(history, [each.confidence for each in found], level) for level in LEVELS]
    header = ["Level", "`auto` (10% to 90%)", "Sorted alike", "By 0.7", "By 0.5"]
    print_table([*header, "Better / same / worse than 0.7"], rows)


if __name__ == "__main__":
    main()
