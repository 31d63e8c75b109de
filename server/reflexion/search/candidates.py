"""Choosing the few dozen entries that are worth ranking."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from reflexion.search import HIGH_CONFIDENCE, Filter
from reflexion.search.entries import Entry, Rarities
from reflexion.search.profiles import UNIT, Field, Mark, Query
from reflexion_store.index import Floats, Index
from reflexion_store.sql import Where, marks

BY_TERMS, BY_VECTOR = 24, 16
MAX_TERMS = 32
# Reading the entries of a term is what a search costs, and rare terms say the most. So terms are
# taken rarest first, until this many entries would be read.
POSTINGS, MORE_POSTINGS = 1_000, 15_000
FEW_ENTRIES = 64
ROUNDS = 3
EXACT_WEIGHT = 50 * UNIT
"""Of a cause or a whole line. Its words may be common, and the rest of a log may be rare."""

Source = Callable[[Where, int], Sequence[int]]


def condition(allowed: Filter) -> Where:
    where = Where("state <> 'retired' AND confidence >= ?", (allowed.min_confidence,))
    if allowed.project is not None:
        projects = (allowed.project, *allowed.also)
        where = where.also(f"(project IN ({marks(projects)}) OR project IS NULL)", *projects)
    if allowed.root_cause is not None:
        where = where.also("root_cause = ?", allowed.root_cause)
    if allowed.role is not None:
        where = where.also("role = ?", allowed.role)
    if allowed.high_confidence_only:
        where = where.also("(state = 'verified' OR confidence >= ?)", HIGH_CONFIDENCE)
    return where


@dataclass(frozen=True)
class Candidates:
    """Gathers entries for one query."""

    index: Index
    where: Where
    model: str | None
    top_k: int
    loaded: dict[int, Entry] = field(default_factory=dict)

    def by_terms(self, query: Query, counts: Rarities) -> list[Entry]:
        terms = query.terms
        weights = terms["weights"][:, [Field.WHOLE, Field.KEY]].sum(axis=1)
        exact = np.array(query.marks[Mark.CAUSE] + query.marks[Mark.LINE], np.uint32)
        weights[terms["hash"].searchsorted(exact)] = EXACT_WEIGHT
        holders = counts.of(terms["hash"])
        useful = (holders > 0) & (weights > 0)
        hashes, holders = terms["hash"][useful], holders[useful]
        worth = np.ceil(weights[useful] * counts.idf(hashes) ** 3).astype(int)
        order = np.argsort(-worth / np.sqrt(holders), kind="stable")[:MAX_TERMS]
        limit = max(BY_TERMS, self.top_k)

        def within(postings: int) -> list[Entry]:
            chosen = order[: max(1, (np.cumsum(holders[order]) <= postings).sum())]
            weighted = dict(zip(hashes[chosen].tolist(), worth[chosen].tolist(), strict=True))
            return self._gather(partial(self.index.finder.by_terms, weighted), limit)

        found = within(POSTINGS) if len(order) else []
        if len(found) >= limit // 2 or holders[order].sum() <= POSTINGS:
            return found
        # The rarest terms were rare indeed, or their entries did not pass the filter.
        allowed = self.index.allowed(self.where, FEW_ENTRIES + 1)
        if len(allowed) <= FEW_ENTRIES:
            return self.load(allowed)
        return within(MORE_POSTINGS)

    def by_vector(self, model: str, vector: Floats) -> list[Entry]:
        source = partial(self.index.finder.by_vector, model, vector)
        return self._gather(source, max(BY_VECTOR, self.top_k))

    def load(self, numbers: Sequence[int]) -> list[Entry]:
        """Terms, meaning and the signature often find the same entry, which is read once."""
        new = [number for number in numbers if number not in self.loaded]
        self.loaded.update({e["number"]: Entry(**e) for e in self.index.load(new, self.model)})
        return [self.loaded[number] for number in numbers if number in self.loaded]

    def _gather(self, source: Source, limit: int) -> list[Entry]:
        """Ask again, without them, while a few subjects with many entries fill the places."""
        found: list[Entry] = []
        where = self.where
        for _ in range(ROUNDS):
            batch = self.load(source(where, limit))
            found += batch
            subjects = Counter(entry.subject_id for entry in found)
            if len(batch) < limit or len(subjects) >= max(limit // 3, self.top_k):
                break
            where = self.where.also(f"subject_id NOT IN ({marks([*subjects])})", *subjects)
        return found
