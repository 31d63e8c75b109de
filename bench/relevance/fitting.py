"""Fitting a calibration to labelled cases, and scoring one."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from bench.relevance.cases import Case
from reflexion.search.ranking import THRESHOLD, Calibration, Calibrations, Candidate, Ranking

Array = NDArray[np.float64]

_STRENGTH = ("whole", "key", "ending", "cause", "thrown", "lesson_in_prose")
STRENGTH = {False: (*_STRENGTH, "lesson"), True: (*_STRENGTH, "meaning")}
"""By whether there are embeddings."""
_ODDS = (
    *("bias", "strength", "rivals", "message", "wording", "key_mass", "ending_held", "cause"),
    *("thrown", "headline", "other_frames", "other_cause", "other_assertion", "other_test"),
)
ODDS = {False: _ODDS, True: (*_ODDS, "meaning")}
STRENGTH_SHRINKAGE, ODDS_SHRINKAGE = 1e-4, 3e-4
SMALL_WEIGHT = 0.2
OWN_SUITES, OWN_WEIGHT = ("sessions", "everyday"), 0.75
"""Rules or a model labelled these, and not the projects that they come from."""


class Rates(NamedTuple):
    hit_at_1: float
    found: float
    wrong: float
    asked: float
    """The share of questions that needed the model."""


class Labelled(NamedTuple):
    candidates: list[Candidate]
    is_right: list[bool]


def fit(cases: Sequence[Case], *, semantic: bool) -> Calibration:
    """A suite's weight does not depend on how many questions it has."""
    sizes = Counter((case.suite, case.is_small) for case in cases)
    weights = np.array([SMALL_WEIGHT**c.is_small / sizes[c.suite, c.is_small] for c in cases])
    weights *= [OWN_WEIGHT if case.suite in OWN_SUITES else 1 for case in cases]
    weights /= weights.sum()
    labelled = []
    for case in cases:
        candidates = (case.by_meaning if semantic else case.by_words).candidates
        labelled.append(
            Labelled(candidates, [e.entry.document_id in case.right for e in candidates])
        )
    ordering = Calibration(_fit_strength(labelled, weights, STRENGTH[semantic]), {})
    return ordering._replace(odds=_fit_odds(labelled, weights, ordering, ODDS[semantic]))


def rates(cases: Sequence[Case], fitted: Calibrations, *, has_model: bool) -> Rates:
    """As the product answers: of the answerable, right first and shown; of all, wrong and shown."""
    first = found = wrong = asked = 0
    for case in cases:
        ranking = Ranking(case.by_words, fitted)
        if has_model and ranking.is_doubtful(THRESHOLD):
            ranking, asked = Ranking(case.by_meaning, fitted), asked + 1
        [hit] = ranking.hits(limit=1)
        is_right, is_shown = hit.document_id in case.right, hit.relevance >= THRESHOLD
        first += is_right
        found += is_right and is_shown
        wrong += is_shown and not is_right
    answerable = sum(bool(case.right) for case in cases)
    return Rates(first / answerable, found / answerable, wrong / len(cases), asked / len(cases))


def _fit_strength(
    cases: Sequence[Labelled], weights: Array, names: Sequence[str]
) -> dict[str, float]:
    """A softmax over each question's candidates, which should fall on a right one."""
    usable = [number for number, case in enumerate(cases) if any(case.is_right)]
    cases, weights = [cases[number] for number in usable], weights[usable]
    measured = (each.features for case in cases for each in case.candidates)
    values = np.array([[features.get(name, 0) for name in names] for features in measured], float)
    right = np.hstack([case.is_right for case in cases])
    owners = np.repeat(np.arange(len(cases)), [len(case.candidates) for case in cases])

    def loss(coefficients: Array) -> tuple[float, Array]:
        pull = np.exp(values @ coefficients)
        total, of_right = np.bincount(owners, pull), np.bincount(owners, pull * right)
        excess = pull / total[owners] - pull * right / of_right[owners]
        return float(weights @ np.log(total / of_right)), (weights[owners] * excess) @ values

    return _minimize(loss, names, STRENGTH_SHRINKAGE)


def _fit_odds(
    cases: Sequence[Labelled], weights: Array, ordering: Calibration, names: Sequence[str]
) -> dict[str, float]:
    """A logistic regression on whether each question's strongest candidate is right."""
    rows, labels = [], []
    for case in cases:
        pairs = zip(ordering.with_rivalry(case.candidates), case.is_right, strict=True)
        strongest, is_right = max(pairs, key=lambda pair: pair[0]["strength"])
        rows.append([strongest.get(name, 0) for name in names])
        labels.append(is_right)
    values, right = np.array(rows, float), np.array(labels)

    def loss(coefficients: Array) -> tuple[float, Array]:
        log_odds = values @ coefficients
        surprise = np.logaddexp(0, log_odds) - right * log_odds
        return float(weights @ surprise), (weights * (expit(log_odds) - right)) @ values

    return _minimize(loss, names, ODDS_SHRINKAGE)


def _minimize(
    loss: Callable[[Array], tuple[float, Array]], names: Sequence[str], shrinkage: float
) -> dict[str, float]:
    def shrunk(coefficients: Array) -> tuple[float, Array]:
        value, slope = loss(coefficients)
        pull = shrinkage * coefficients
        return value + float(pull @ coefficients), slope + 2 * pull

    best = minimize(shrunk, np.zeros(len(names)), jac=True, method="BFGS").x
    return {name: round(float(value), 3) for name, value in zip(names, best, strict=True)}
