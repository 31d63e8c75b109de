"""Score `failChance` on recorded sessions, with each project left out of the fitting in turn.

python -m bench.plan [--data FOLDER]
"""

import argparse
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from bench.learn.sessions import FIRST, ROOT, read_sessions
from bench.timing import print_table
from reflexion.service.runs.command import located, placed
from reflexion.service.runs.plan import RUNS_READ, WEIGHTS, Forecast, Seen, chance_of
from reflexion.terminal.commands import check_of, only_looks
from reflexion.terminal.outcome import judge

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "sessions"
SHRINKAGE = 1e-4


class Case(NamedTuple):
    """One run of a check, with what was known before it."""

    features: Mapping[str, float]
    is_repeat: bool
    last_time: float
    base_rate: float
    failed: bool


def cases_of(file: Path) -> Iterator[Case]:
    """The forecast sees what a hook would have stored. The baselines see the data's own labels."""
    past = deque[Seen](maxlen=RUNS_READ)
    edits: dict[str, float] = {}
    last: dict[object, bool] = {}
    failures = checks = 0
    steps = (step for session in read_sessions(file) for step in session["steps"])
    for number, step in enumerate(steps):
        at = FIRST + timedelta(seconds=number)
        if "edit" in step:
            edits[step["edit"]] = at.timestamp()
            continue
        line, folder = located(step["command"], Path(step.get("cwd", ROOT)))
        outcome = judge(line, step["output"], step["exit_code"])
        check = placed(check_of(line), folder, Path(ROOT))
        seen, failed = Seen.of(check, at, failed=outcome.failed), "label" in step
        if seen.jobs:
            base_rate = (failures + 1) / (checks + 2)
            last_time = last.get(check, last.get(seen.jobs, base_rate))
            features = Forecast(check, list(past), edits).features()
            yield Case(features, check in last, last_time, base_rate, failed)
            last[check] = last[seen.jobs] = failed
            failures, checks = failures + failed, checks + 1
        if outcome.failed or (outcome.passed and not only_looks(line)):
            past.append(seen)
        edits |= dict.fromkeys(step.get("writes", ()), at.timestamp())


def fit(projects: Sequence[Sequence[Case]]) -> dict[str, float]:
    """A logistic regression. A project counts as the root of its size, or two would decide it."""
    cases = [case for each in projects for case in each]
    shares = np.array([len(each) ** -0.5 for each in projects for _ in each])
    shares /= shares.sum()
    names = sorted({*WEIGHTS, *(name for case in cases for name in case.features)})
    values = np.array([[case.features.get(name, 0) for name in names] for case in cases], float)
    failed = np.array([case.failed for case in cases])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, pull = values @ weights, SHRINKAGE * weights
        surprise = shares @ (np.logaddexp(0, odds) - failed * odds)
        return surprise + pull @ weights, (shares * (expit(odds) - failed)) @ values + 2 * pull

    best = minimize(loss, np.zeros(len(names)), jac=True, method="BFGS").x
    return {name: round(float(weight), 2) for name, weight in zip(names, best, strict=True)}


def report(title: str, forecasts: Mapping[str, Sequence[tuple[float, Case]]]) -> None:
    def row(name: str, pairs: Sequence[tuple[float, Case]]) -> list[str]:
        errors = [
            [(p - e.failed) ** 2 for p in (own, e.last_time, e.base_rate)] for own, e in pairs
        ]
        return [
            name,
            str(len(pairs)),
            *(f"{fmean(each):.3f}" for each in zip(*errors, strict=True)),
        ]

    everything = [pair for pairs in forecasts.values() for pair in pairs]
    rows = [row(name, pairs) for name, pairs in {**forecasts, "all": everything}.items() if pairs]
    print_table([title, "Runs", "failChance", "As last time", "Base rate"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="a folder of suites")
    data = parser.parse_args().data
    projects = {e.name.split(".")[0]: list(cases_of(e)) for e in sorted(data.glob("*/*.jsonl.gz"))}
    if len(projects) < 2:
        print(f"Skipped: {data} holds fewer than two projects. Name a folder with --data.")
        return
    forecasts = {}
    for name, cases in projects.items():
        weights = fit([each for other, each in projects.items() if other != name])
        forecasts[name] = [(chance_of(case.features, weights), case) for case in cases]
    repeats = {name: [e for e in pairs if e[1].is_repeat] for name, pairs in forecasts.items()}
    report("Brier: the command ran before", repeats)
    report("Brier: every run of a check", forecasts)
    fitted = fit(list(projects.values()))
    print("The shipped weights are those fitted on all." if fitted == WEIGHTS else f"{fitted = }")


if __name__ == "__main__":
    main()
