"""The chance that a candidate's lesson applies.

A candidate's *strength* is a weighted sum of its features, and orders the candidates. Its relevance
is a logistic function of that strength, of the strength of its rivals, and of a few more features.
A match that several other lessons equal says little, whatever its scores.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from reflexion_store.search.entries import Entry
from reflexion_store.search.features import Features
from reflexion_store.search.index import Floats

COEFFICIENTS = Path(__file__).with_name("coefficients.json")
# A rival that is always there, so that the only entry of a store does not win by default.
NO_LESSON = 2.0


@dataclass(frozen=True)
class Calibration:
    strength: Mapping[str, float]
    odds: Mapping[str, float]
    threshold: float

    def with_rivalry(self, features: Features, entries: Sequence[Entry]) -> Features:
        strength = _weighted(self.strength, features)
        subjects = np.array([entry.subject_id for entry in entries])
        errors = np.array([entry.error_key or -entry.number for entry in entries])
        # Two lessons that were drawn from one error both apply to it.
        is_rival = (subjects != subjects[:, None]) & (errors != errors[:, None])
        by_strength = np.argsort(-strength, kind="stable")
        best_of_subject = by_strength[np.unique(subjects[by_strength], return_index=True)[1]]
        pull = (is_rival * np.exp(strength, dtype=float))[:, best_of_subject].sum(axis=1)
        rivals = np.log(np.exp(NO_LESSON) + pull).astype(np.float32)
        return {**features, "bias": np.ones_like(strength), "strength": strength, "rivals": rivals}

    def relevance(self, features: Features, entries: Sequence[Entry]) -> Floats:
        log_odds = _weighted(self.odds, self.with_rivalry(features, entries))
        chances: Floats = 1 / (1 + np.exp(-log_odds))
        return chances


@cache
def calibration(*, semantic: bool) -> Calibration:
    fitted = json.loads(COEFFICIENTS.read_text(encoding="utf-8"))
    return Calibration(**fitted["semantic" if semantic else "terms"])


def _weighted(weights: Mapping[str, float], features: Features) -> Floats:
    total: Floats = np.sum([weight * features[name] for name, weight in weights.items()], axis=0)
    return total
