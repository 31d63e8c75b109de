"""The chance that a candidate's lesson applies.

A candidate's *strength* is a weighted sum of its features, and orders the candidates. Its relevance
is a logistic function of that strength, of the strength of its rivals, and of a few more features.
A match that several other lessons equal says little, whatever its scores.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from reflexion.search import Hit
from reflexion.search.entries import Entry
from reflexion.search.features import Features, Probe, compare_terms
from reflexion.search.profiles import Query, hashes_of
from reflexion.text.signature import is_generic

COEFFICIENTS = Path(__file__).with_name("coefficients.json")
THRESHOLD = 0.5
"""The chance of being right at which a lesson is shown, unless the caller names another."""
DOUBTFUL_FROM, DOUBTFUL_TO = 0.4, 0.6
"""Meaning is asked from this share of the threshold, to this share of the way from it to 1."""
HOPELESS = 0.25
"""A share of the threshold. If the likeliest candidates fall below it, no other will match."""
# A rival that is always there, so that the only entry of a store does not win by default.
NO_LESSON = 2.0
EVIDENCE = {"verified": 1, "disputed": -1}
DISPUTED_SHARE = 0.7
"""How much of its lead over the threshold a disputed lesson keeps."""
SHOWN_TERMS = 6


class Candidate(NamedTuple):
    entry: Entry
    features: Features
    """They include `meaning` if the entry's vector was compared."""
    same_signature: str | None
    """The entry's document that has the query's signature."""


class Comparison(NamedTuple):
    """A query, and how each of its candidates measures against it."""

    probe: Probe
    candidates: list[Candidate]

    def including(self, entries: Iterable[Entry], signed: Mapping[int, str]) -> "Comparison":
        known = {each.entry.number: each for each in self.candidates}
        for entry in entries:
            if entry.number not in known:
                features = compare_terms(self.probe, entry.terms)
                known[entry.number] = Candidate(entry, features, signed.get(entry.number))
        return Comparison(self.probe, list(known.values()))

    @property
    def query(self) -> Query:
        return self.probe.query

    @property
    def has_the_very_error(self) -> bool:
        """A disputed lesson does not count, since another may do better."""
        return any(
            (same_signature or features["same_line"]) and entry.state != "disputed"
            for entry, features, same_signature in self.candidates
        )

    @property
    def semantic(self) -> bool:
        return any("meaning" in each.features for each in self.candidates)


class Calibration(NamedTuple):
    strength: Mapping[str, float]
    odds: Mapping[str, float]

    def with_rivalry(self, candidates: Sequence[Candidate]) -> list[Features]:
        strengths = [_weighted(self.strength, each.features) for each in candidates]
        best: dict[str, tuple[float, int]] = {}
        for (entry, *_), strength in zip(candidates, strengths, strict=True):
            pull = math.exp(strength), _error_of(entry)
            best[entry.subject_id] = max(pull, best.get(entry.subject_id, pull))

        def rivals(entry: Entry) -> float:
            # Two lessons that were drawn from one error both apply to it.
            subject, error = entry.subject_id, _error_of(entry)
            pulls = [pull for s, (pull, e) in best.items() if s != subject and e != error]
            return math.log(math.exp(NO_LESSON) + sum(pulls))

        return [
            features | {"bias": 1, "strength": strength, "rivals": rivals(entry)}
            for (entry, features, _), strength in zip(candidates, strengths, strict=True)
        ]

    def chances(self, candidates: Sequence[Candidate]) -> list[float]:
        log_odds = (_weighted(self.odds, each) for each in self.with_rivalry(candidates))
        return [1 / (1 + math.exp(-each)) for each in log_odds]


class Calibrations(NamedTuple):
    terms: Calibration
    semantic: Calibration


@cache
def fitted() -> Calibrations:
    saved = json.loads(COEFFICIENTS.read_text(encoding="utf-8"))
    return Calibrations(**{name: Calibration(**each) for name, each in saved.items()})


class Ranking:
    def __init__(self, compared: Comparison, calibrations: Calibrations) -> None:
        self.compared = compared
        candidates = compared.candidates
        self._chances = calibrations.terms.chances(candidates)
        if compared.semantic:
            for at, chance in enumerate(calibrations.semantic.chances(candidates)):
                if "meaning" in candidates[at].features:
                    self._chances[at] = chance
        self._is_generic = is_generic(compared.query.signature)
        self._rulings = [False if self._is_generic else _ruling(e.features) for e in candidates]

    def is_doubtful(self, threshold: float) -> bool:
        """Whether meaning could change the first answer."""
        compared = self.compared
        is_signed = any(each.same_signature for each in compared.candidates)
        if self._is_generic or is_signed or compared.has_the_very_error:
            return False
        if compared.query.is_prose:
            return True
        unruled = [c for c, rule in zip(self._chances, self._rulings, strict=True) if rule is None]
        low, high = threshold * DOUBTFUL_FROM, threshold + (1 - threshold) * DOUBTFUL_TO
        return not any(self._rulings) and low <= max(unruled, default=0) < high

    def is_hopeless(self, threshold: float) -> bool:
        return max(self._ruled(), default=0) < threshold * HOPELESS

    def hits(self, limit: int) -> list[Hit]:
        """The best entry of each of the best subjects."""
        scored = []
        for candidate, chance in zip(self.compared.candidates, self._ruled(), strict=True):
            evidence, lead = EVIDENCE.get(candidate.entry.state, 0), max(chance - THRESHOLD, 0)
            weighed = chance - (evidence < 0) * lead * (1 - DISPUTED_SHARE)
            # Whole percents make close calls equal, and evidence decides between those that match.
            percent = 100 if candidate.same_signature else min(int(weighed * 100), 99)
            evidence *= bool(candidate.same_signature or lead)
            scored.append(((percent, evidence, chance, candidate.entry.number), candidate))
        best: dict[str, Hit] = {}
        for (percent, *_), candidate in sorted(scored, key=lambda each: each[0], reverse=True):
            entry, explain = candidate.entry, partial(_reasons, self.compared, candidate)
            if len(best) < limit and entry.subject_id not in best:
                document_id = candidate.same_signature or entry.document_id
                best[entry.subject_id] = Hit(entry.subject_id, document_id, percent / 100, explain)
        return list(best.values())

    def _ruled(self) -> list[float]:
        """A rule moves a candidate to one side of the threshold, and keeps the order there."""
        chances = [
            chance if ruling is None else _above(THRESHOLD, chance) if ruling else _below(chance)
            for chance, ruling in zip(self._chances, self._rulings, strict=True)
        ]
        # The very error comes before any that is only like it.
        same = [e.features["same_line"] and not self._is_generic for e in self.compared.candidates]
        floor = max(
            [THRESHOLD, *(c for c, is_same in zip(chances, same, strict=True) if not is_same)]
        )
        return [
            _above(floor, c) if is_same else c for c, is_same in zip(chances, same, strict=True)
        ]


def _ruling(features: Features) -> bool | None:
    """Whether the lesson applies, in a clear case."""
    # These outrank a conflict, since a log with many errors conflicts with each of them.
    if features["quoted"] or features["same_line"]:
        return True
    if features["conflict"]:
        return False
    return True if features["has_keywords"] or features["same_message"] else None


def _above(floor: float, chance: float) -> float:
    return max(chance, floor + (1 - floor) * chance / 2)


def _below(chance: float) -> float:
    return chance * THRESHOLD * 0.9


def _error_of(entry: Entry) -> int:
    return entry.error_key or -entry.number


def _weighted(weights: Mapping[str, float], features: Features) -> float:
    return sum([weight * features.get(name, 0) for name, weight in weights.items()])


def _reasons(compared: Comparison, candidate: Candidate) -> list[str]:
    entry, value, same_signature = candidate
    likeness = f"likeness: whole text {value['whole']:.2f}, key lines {value['key']:.2f}"
    if "meaning" in value:
        likeness += f", meaning {value['meaning']:.2f}"
    others = [e.features for e in compared.candidates if e.entry.subject_id != entry.subject_id]
    reasons = {
        "equal signature": same_signature,
        "the query says only that something failed": is_generic(compared.query.signature),
        "has every word of the query": value["has_keywords"],
        "the same error message": value["same_message"] or value["same_line"],
        "the query holds its whole error": value["quoted"],
        "the same cause": value["cause"],
        "conflict: another cause, code, kind of error, message, name, test or tool": value[
            "conflict"
        ],
        f"shared terms: {', '.join(_shared_words(compared, entry)) or 'none'}": True,
        likeness: True,
        "other stack frames": value["other_frames"] > 0.7,
        "another lesson is about as close": any(e["whole"] > 0.9 * value["whole"] for e in others),
        entry.state: entry.state in EVIDENCE,
    }
    return [reason for reason, holds in reasons.items() if holds]


def _shared_words(compared: Comparison, entry: Entry) -> list[str]:
    """Rarest first."""
    spellings = compared.query.spellings
    shared = [term for term in hashes_of(entry.terms) if term in spellings]
    rarest = sorted(zip(compared.probe.counts.of(shared), shared, strict=True))
    return list(dict.fromkeys(spellings[term] for _, term in rarest))[:SHOWN_TERMS]
