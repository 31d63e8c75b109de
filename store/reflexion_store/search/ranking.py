"""From measured candidates to hits: relevance, the rules that overrule it, and the reasons."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from reflexion_store.search.entries import Entry
from reflexion_store.search.features import Features
from reflexion_store.search.query import Query
from reflexion_store.search.rarity import Counts
from reflexion_store.search.relevance import Calibration
from reflexion_store.search.signatures import is_generic
from reflexion_store.search.types import Hit

# Evidence orders close calls. It does not change whether a lesson is about the query.
EVIDENCE = {"verified": 0.02, "disputed": -0.1}
SHOWN_TERMS = 6


@dataclass(frozen=True)
class Comparison:
    """A query, and how each of its candidates measures against it."""

    query: Query
    entries: list[Entry]
    features: Features
    same_signature: Mapping[int, str]
    """By an entry's number, its document that has the query's signature."""
    counts: Counts
    semantic: bool


def rank(compared: Comparison, terms: Calibration, semantic: Calibration, limit: int) -> list[Hit]:
    """The best entry of each of the best subjects."""
    entries, features = compared.entries, compared.features
    if not entries:
        return []
    in_use = semantic if compared.semantic else terms
    chances = in_use.relevance(features, entries)
    unembedded = [entry.vector is None for entry in entries]
    if compared.semantic and any(unembedded):
        chances = np.where(unembedded, terms.relevance(features, entries), chances)
    floor = in_use.threshold + (1 - in_use.threshold) * chances / 2
    chances = np.where(features["keywords"], np.maximum(chances, floor), chances)
    if is_generic(compared.query.signature):
        chances = chances * in_use.threshold / 2

    is_same = np.array([entry.number in compared.same_signature for entry in entries])
    relevance = np.where(is_same, 1, chances)
    merit = relevance + [EVIDENCE.get(entry.state, 0) for entry in entries]
    best: dict[str, int] = {}
    for at in np.lexsort((-chances, -merit, ~is_same)):
        best.setdefault(entries[at].subject_id, at)
    return [
        Hit(
            subject_id=entries[at].subject_id,
            document_id=compared.same_signature.get(entries[at].number, entries[at].document_id),
            relevance=round(float(relevance[at]), 4),
            reasons=_reasons(compared, at),
        )
        for at in list(best.values())[:limit]
    ]


def _reasons(compared: Comparison, at: int) -> list[str]:
    entry = compared.entries[at]
    value = {name: float(values[at]) for name, values in compared.features.items()}
    shared = np.intersect1d(compared.query.terms["hash"], entry.terms["hash"], assume_unique=True)
    rarest = shared[np.argsort(compared.counts.of(shared), kind="stable")].tolist()
    spelled = [term for term in map(compared.query.spellings.get, rarest) if term]
    single = list(dict.fromkeys(spelled))[:SHOWN_TERMS]
    scores = f"likeness: error lines {value['key']:.2f}, whole text {value['whole']:.2f}"
    if entry.vector is not None:
        scores += f", meaning {value['meaning']:.2f}"
    reasons = {
        "equal signature": entry.number in compared.same_signature,
        "the query says only that something failed": is_generic(compared.query.signature),
        "has every word of the query": value["keywords"] > 0,
        f"shared terms: {', '.join(single) or 'none'}": True,
        scores: True,
        "the errors quote different names or codes": value["other_names"] > 0,
        entry.state: entry.state in EVIDENCE,
    }
    return [reason for reason, holds in reasons.items() if holds]
