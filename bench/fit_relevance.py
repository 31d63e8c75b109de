"""Fit recall's relevance model, and show how it does on suites that it was not fitted on.

python -m bench.fit_relevance [--data FOLDER] [--write]
"""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from bench.relevance.cases import Case, collect
from bench.relevance.fitting import OWN_SUITES, fit, rates
from bench.relevance.suites import everyday, in_folder, one_project, sessions
from bench.stores import MODEL
from reflexion.search.embeddings import Embedder
from reflexion.search.ranking import COEFFICIENTS, Calibrations

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "recall"
CHECK_ONLY = "one-project"
"""It checks the rules. Fitted on, it makes differing frames count for too little elsewhere."""


def fit_both(cases: Sequence[Case]) -> Calibrations:
    return Calibrations(fit(cases, semantic=False), fit(cases, semantic=True))


def report(
    title: str, cases: Sequence[Case], fitted: Mapping[str, Calibrations], *, has_model: bool
) -> None:
    """A row for each suite, scored with its own calibrations, and the mean of the public ones."""
    print(f"\n{title:32}  hit@1  found  wrong  asked   small: found  wrong")
    rows: dict[str, tuple[float, ...]] = {}
    for suite, own in fitted.items():
        full, small = (
            rates([c for c in cases if (c.suite, c.is_small) == key], own, has_model=has_model)
            for key in ((suite, False), (suite, True))
        )
        rows[suite] = (*full, small.found, small.wrong)
    ours = {name: rows.pop(name) for name in (*OWN_SUITES, CHECK_ONLY) if name in rows}
    for name, row in {**rows, "mean": np.mean([*rows.values()], axis=0), **ours}.items():
        print("{:32}{:7.3f}{:7.3f}{:7.3f}{:7.3f}{:15.3f}{:7.3f}".format(name, *row))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="a folder of suites")
    parser.add_argument(
        "--sessions", type=Path, default=DATA.with_name("sessions"), help="a folder of recordings"
    )
    parser.add_argument("--write", action="store_true", help="replace the shipped coefficients")
    args = parser.parse_args()
    if not (public := in_folder(args.data)):
        print(f"Skipped: there are no suites in {args.data}. Name a folder with --data.")
        return

    suites = [*public, *sessions(args.sessions), everyday(), *one_project()]
    (embedder := Embedder(MODEL)).download()
    model = embedder.model(wait=True)
    assert model
    cases = [case for suite in suites for case in collect(suite, model)]
    fitting = [case for case in cases if case.suite != CHECK_ONLY]
    names = dict.fromkeys(suite.name for suite in suites)
    fitted = fit_both(fitting)
    left_out = {name: fit_both([c for c in fitting if c.suite != name]) for name in names}
    report("Fitted on all", cases, dict.fromkeys(left_out, fitted), has_model=True)
    report("Suite left out", cases, left_out, has_model=True)
    report("Suite left out, no embeddings", cases, left_out, has_model=False)

    coefficients = json.dumps({n: each._asdict() for n, each in fitted._asdict().items()}, indent=2)
    if args.write:
        COEFFICIENTS.write_text(f"{coefficients}\n", encoding="utf-8")
    else:
        print(f"\n{coefficients}")


if __name__ == "__main__":
    main()
