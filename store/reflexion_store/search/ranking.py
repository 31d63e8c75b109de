"""From measured candidates to hits: relevance, the rules that overrule it, and the reasons."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from reflexion.text.signature import is_generic
from reflexion_store.search.entries import Entry
from reflexion_store.search.features import Features
from reflexion_store.search.index import Floats
from reflexion_store.search.query import Query
from reflexion_store.search.rarity import Rarities
from reflexion_store.search.relevance import Calibration
from reflexion_store.search.types import Hit

EVIDENCE = {"verified": 1, "disputed": -1}
DISPUTED_SHARE = 0.7
"""How much of its lead over the threshold a disputed lesson keeps."""
SHOWN_TERMS = 6


@dataclass(frozen=True)
class Comparison:
    """A query, and how each of its candidates measures against it."""

    query: Query
    entries: list[Entry]
    features: Features
    same_signature: Mapping[int, str]
    """By an entry's number, its document that has the query's signature."""
    counts: Rarities
    semantic: bool


def rank(compared: Comparison, terms: Calibration, semantic: Calibration, limit: int) -> list[Hit]:
    """The best entry of each of the best subjects."""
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
    return [
        Hit(
            subject_id=entries[at].subject_id,
            document_id=compared.same_signature.get(entries[at].number, entries[at].document_id),
            relevance=int(percents[at]) / 100,
            reasons=_reasons(compared, at),
        )
        for at in list(best.values())[:limit]
    ]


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
    return np.where(features["conflict"], below, chances)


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
        "the same error message": value["same_message"],
        "conflict: another code, kind of error, message, name or test": value["conflict"],
        f"shared terms: {', '.join(_shared_words(compared, entry)) or 'none'}": True,
        likeness: True,
        "other stack frames": value["other_frames"] > 0.7,
        "another lesson is about as close": closest_other > 0.9 * value["whole"],
        entry.state: entry.state in EVIDENCE,
    }
    return [reason for reason, holds in reasons.items() if holds]


def _shared_words(compared: Comparison, entry: Entry) -> list[str]:
    """Rarest first."""
    shared = np.intersect1d(compared.query.terms["hash"], entry.terms["hash"], assume_unique=True)
    rarest = shared[np.argsort(compared.counts.of(shared), kind="stable")].tolist()
    words = filter(None, map(compared.query.spellings.get, rarest))
    return list(dict.fromkeys(words))[:SHOWN_TERMS]
