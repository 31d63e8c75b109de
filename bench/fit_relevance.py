"""Fit recall's relevance model, and show how it does on suites that it was not fitted on.

python -m bench.fit_relevance [--data FOLDER] [--features FILE] [--write]
"""

import argparse
import json
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from bench.relevance.cases import Case, collect
from bench.relevance.fitting import Rates, fit, rates
from bench.relevance.suites import everyday, in_folder, one_project, sessions
from bench.stores import MODEL
from reflexion.search.ranking import COEFFICIENTS, Calibration

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "recall"
CHECK_ONLY = "one-project"
"""It checks the rules. Fitted on, it makes differing frames count for too little elsewhere."""

Pair = tuple[Calibration, Calibration]
"""Without embeddings, and with them."""


def fit_both(cases: Sequence[Case]) -> Pair:
    return fit(cases, semantic=False), fit(cases, semantic=True)


def report(title: str, cases: Sequence[Case], fitted: Mapping[str, Pair]) -> None:
    """A row for each suite, scored with its own calibrations, and the mean of the public ones."""
    print(f"\n{title:32}  hit@1  found  wrong   small: found  wrong")
    rows: dict[str, tuple[float, ...]] = {}
    for suite, pair in fitted.items():
        full: Rates = rates([c for c in cases if c.suite == suite and not c.is_small], *pair)
        small = rates([c for c in cases if c.suite == suite and c.is_small], *pair)
        rows[suite] = (*full, small.found, small.wrong)
    ours = {name: rows.pop(name) for name in ("sessions", "everyday", CHECK_ONLY) if name in rows}
    for name, row in {**rows, "mean": np.mean([*rows.values()], axis=0), **ours}.items():
        print("{:32}{:7.3f}{:7.3f}{:7.3f}{:15.3f}{:7.3f}".format(name, *row))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="a folder of suites")
    parser.add_argument(
        "--sessions", type=Path, default=DATA.with_name("sessions"), help="a folder of recordings"
    )
    parser.add_argument("--features", type=Path, help="keep what was measured here, for next time")
    parser.add_argument("--write", action="store_true", help="replace the shipped coefficients")
    args = parser.parse_args()
    if not (public := in_folder(args.data)):
        print(f"Skipped: there are no suites in {args.data}. Name a folder with --data.")
        return

    suites = [*public, *sessions(args.sessions), everyday(), *one_project()]
    if args.features and args.features.exists():
        by_mode: dict[str, list[Case]] = pickle.loads(args.features.read_bytes())
    else:
        by_mode = {
            mode: [case for suite in suites for case in collect(suite, embeddings)]
            for mode, embeddings in (("With embeddings", MODEL), ("Without", "off"))
        }
        if args.features:
            args.features.write_bytes(pickle.dumps(by_mode))
    cases = [case for of_mode in by_mode.values() for case in of_mode if case.suite != CHECK_ONLY]
    names = dict.fromkeys(suite.name for suite in suites)
    terms, semantic = fitted = fit_both(cases)
    left_out = {name: fit_both([c for c in cases if c.suite != name]) for name in names}
    for mode, of_mode in by_mode.items():
        report(mode, of_mode, dict.fromkeys(left_out, fitted))
        report(f"{mode}, suite left out", of_mode, left_out)

    coefficients = json.dumps({"terms": asdict(terms), "semantic": asdict(semantic)}, indent=2)
    if args.write:
        COEFFICIENTS.write_text(f"{coefficients}\n", encoding="utf-8")
    else:
        print(f"\n{coefficients}")


if __name__ == "__main__":
    main()
