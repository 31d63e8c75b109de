"""Choosing the few dozen entries that are worth ranking."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from reflexion_store.search.entries import Entries, Entry
from reflexion_store.search.index import Floats, Index
from reflexion_store.search.profiles import Field, Terms
from reflexion_store.search.rarity import Rarities
from reflexion_store.sql import Where, marks

BY_TERMS, BY_VECTOR = 24, 16
MAX_TERMS = 32
# Reading the entries of a term is what a search costs, and rare terms say the most. So terms are
# taken rarest first, until this many entries would be read.
POSTINGS, MORE_POSTINGS = 1_000, 15_000
FEW_ENTRIES = 64
ROUNDS = 3

Source = Callable[[Where, int], Sequence[int]]


@dataclass(frozen=True)
class Candidates:
    """Gathers entries for one query."""

    entries: Entries
    index: Index
    where: Where
    model: str | None
    top_k: int

    def by_terms(self, terms: Terms, counts: Rarities) -> list[Entry]:
        weights = terms["weights"][:, [Field.WHOLE, Field.KEY]].sum(axis=1)
        holders = counts.of(terms["hash"])
        useful = (holders > 0) & (weights > 0)
        hashes, holders = terms["hash"][useful], holders[useful]
        worth = np.ceil(weights[useful] * counts.idf(hashes) ** 3).astype(int)
        order = np.argsort(-worth / np.sqrt(holders), kind="stable")[:MAX_TERMS]
        limit = max(BY_TERMS, self.top_k)

        def within(postings: int) -> list[Entry]:
            chosen = order[: max(1, (np.cumsum(holders[order]) <= postings).sum())]
            weighted = dict(zip(hashes[chosen].tolist(), worth[chosen].tolist(), strict=True))
            return self._gather(partial(self.index.by_terms, weighted), limit)

        found = within(POSTINGS) if len(order) else []
        if len(found) >= limit // 2 or holders[order].sum() <= POSTINGS:
            return found
        # The rarest terms were rare indeed, or their entries did not pass the filter.
        allowed = self.entries.allowed(self.where, FEW_ENTRIES + 1)
        if len(allowed) <= FEW_ENTRIES:
            return self.entries.load(allowed, self.model)
        return within(MORE_POSTINGS)

    def by_vector(self, model: str, vector: Floats) -> list[Entry]:
        source = partial(self.index.by_vector, model, vector)
        return self._gather(source, max(BY_VECTOR, self.top_k))

    def _gather(self, source: Source, limit: int) -> list[Entry]:
        """Ask again, without them, while a few subjects with many entries fill the places."""
        found: list[Entry] = []
        where = self.where
        for _ in range(ROUNDS):
            batch = self.entries.load(source(where, limit), self.model)
            found += batch
            subjects = Counter(entry.subject_id for entry in found)
            if len(batch) < limit or len(subjects) >= max(limit // 3, self.top_k):
                break
            where = self.where.also(f"subject_id NOT IN ({marks([*subjects])})", *subjects)
        return found
