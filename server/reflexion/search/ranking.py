"""The chance that a candidate's lesson applies.

A candidate's *strength* is a weighted sum of its features, and orders the candidates. Its relevance
is a logistic function of that strength, of the strength of its rivals, and of a few more features.
A match that several other lessons equal says little, whatever its scores.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reflexion.search import Hit
from reflexion.search.entries import Entry
from reflexion.search.features import Features
from reflexion.search.profiles import Query, unpack
from reflexion.text.signature import is_generic
from reflexion_store.index import Floats

COEFFICIENTS = Path(__file__).with_name("coefficients.json")
# A rival that is always there, so that the only entry of a store does not win by default.
NO_LESSON = 2.0
EVIDENCE = {"verified": 1, "disputed": -1}
DISPUTED_SHARE = 0.7
"""How much of its lead over the threshold a disputed lesson keeps."""
SHOWN_TERMS = 6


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


@dataclass(frozen=True)
class Comparison:
    """A query, and how each of its candidates measures against it."""

    query: Query
    entries: list[Entry]
    features: Features
    same_signature: Mapping[int, str]
    """By an entry's number, its document that has the query's signature."""
    holders: NDArray[np.int32]
    """How many entries hold each of the query's terms."""
    semantic: bool


def rank(compared: Comparison, terms: Calibration, semantic: Calibration, limit: int) -> list[Hit]:
    entries = compared.entries
    return [
        Hit(
            subject_id=entries[at].subject_id,
            document_id=compared.same_signature.get(entries[at].number, entries[at].document_id),
            relevance=relevance,
            explain=partial(_reasons, compared, at),
        )
        for at, relevance in best_of(compared, terms, semantic, limit)
    ]


def best_of(
    compared: Comparison, terms: Calibration, semantic: Calibration, limit: int
) -> list[tuple[int, float]]:
    """The best entry of each of the best subjects: where it is, and its relevance."""
    entries = compared.entries
    if not entries:
        return []
    threshold = (semantic if compared.semantic else terms).threshold
    chances = _chances(compared, terms, semantic)
    evidence = np.array([EVIDENCE.get(entry.state, 0) for entry in entries])
    lead = (chances - threshold).clip(min=0)
    weighed = chances - (evidence < 0) * lead * (1 - DISPUTED_SHARE)
    is_same = np.array([entry.number in compared.same_signature for entry in entries])
    # Whole percents make close calls equal, and evidence decides between those that match.
    percents = np.where(is_same, 100, np.floor(weighed * 100).clip(max=99))
    evidence *= is_same | (lead > 0)

    best: dict[str, int] = {}
    for at in np.lexsort((-chances, -evidence, -percents)):
        best.setdefault(entries[at].subject_id, at)
    return [(at, int(percents[at]) / 100) for at in list(best.values())[:limit]]


def _chances(compared: Comparison, terms: Calibration, semantic: Calibration) -> Floats:
    entries, features = compared.entries, compared.features
    in_use = semantic if compared.semantic else terms
    chances = in_use.relevance(features, entries)
    unembedded = [entry.vector is None for entry in entries]
    if compared.semantic and any(unembedded):
        chances = np.where(unembedded, terms.relevance(features, entries), chances)

    # A rule moves a candidate to one side of the threshold, and keeps the order on that side.
    above = np.maximum(chances, in_use.threshold + (1 - in_use.threshold) * chances / 2)
    below = chances * in_use.threshold * 0.9
    if is_generic(compared.query.signature):
        return below
    chances = np.where(features["has_keywords"] + features["same_message"], above, chances)
    chances = np.where(features["conflict"], below, chances)
    # A log with many errors conflicts with each of them.
    chances = np.where(features["quoted"], np.maximum(chances, above), chances)
    # The very error comes before any that is only like it.
    floor = chances.max(where=features["same_line"] == 0, initial=in_use.threshold)
    first = np.maximum(chances, floor + (1 - floor) * chances / 2)
    return np.where(features["same_line"], first, chances)


def _reasons(compared: Comparison, at: int) -> list[str]:
    entry = compared.entries[at]
    value = {name: float(values[at]) for name, values in compared.features.items()}
    likeness = f"likeness: whole text {value['whole']:.2f}, key lines {value['key']:.2f}"
    if entry.vector is not None:
        likeness += f", meaning {value['meaning']:.2f}"
    is_other = [other.subject_id != entry.subject_id for other in compared.entries]
    closest_other = compared.features["whole"].max(where=is_other, initial=0)
    reasons = {
        "equal signature": entry.number in compared.same_signature,
        "the query says only that something failed": is_generic(compared.query.signature),
        "has every word of the query": value["has_keywords"],
        "the same error message": value["same_message"] or value["same_line"],
        "the query holds its whole error": value["quoted"],
        "the same cause": value["cause"],
        "conflict: another cause, code, kind of error, message, name or test": value["conflict"],
        f"shared terms: {', '.join(_shared_words(compared, entry)) or 'none'}": True,
        likeness: True,
        "other stack frames": value["other_frames"] > 0.7,
        "another lesson is about as close": closest_other > 0.9 * value["whole"],
        entry.state: entry.state in EVIDENCE,
    }
    return [reason for reason, holds in reasons.items() if holds]


def _shared_words(compared: Comparison, entry: Entry) -> list[str]:
    """Rarest first."""
    hashes = compared.query.terms["hash"]
    shared = np.isin(hashes, unpack(entry.terms)["hash"], assume_unique=True)
    rarest = hashes[shared][np.argsort(compared.holders[shared], kind="stable")].tolist()
    words = filter(None, map(compared.query.spellings.get, rarest))
    return list(dict.fromkeys(words))[:SHOWN_TERMS]
