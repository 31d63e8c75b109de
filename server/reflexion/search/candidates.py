"""Choosing the few dozen entries that are worth ranking."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, chain

from reflexion.search import HIGH_CONFIDENCE, Filter
from reflexion.search.entries import Entry
from reflexion.search.features import Probe
from reflexion.search.profiles import UNIT, Field, Mark, Query
from reflexion_store.index import Index, Vector
from reflexion_store.sql import Where, marks

BY_MARKS, BY_TERMS, BY_VECTOR = 12, 24, 16
MAX_TERMS = 32
# Reading the entries of a term is what a search costs, and rare terms say the most. So terms are
# taken rarest first, until this many entries would be read.
POSTINGS, MORE_POSTINGS = 1_000, 15_000
FEW_ENTRIES = 64
ROUNDS = 3
RUNNERS_UP = 2
OF_THE_BEST, OF_THE_QUERY = 0.2, 0.2
"""Past the hits and their runners-up, an entry needs these shares of weight to be compared."""

Source = Callable[[Where, int], Iterable[int]]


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
    top_k: int
    loaded: dict[int, Entry] = field(default_factory=dict)

    def exist(self) -> bool:
        """Whether any entry passes the filter."""
        return bool(self.loaded or self.index.allowed(self.where, 1))

    def by_marks(self, query: Query) -> list[Entry]:
        """Those with its cause or its very line, whose words may all be common."""
        exact = dict.fromkeys(query.marks[Mark.CAUSE] + query.marks[Mark.LINE], 1)
        source = partial(self.index.finder.by_terms, exact)
        return self._gather(source, max(BY_MARKS, self.top_k)) if exact else []

    def by_terms(self, probe: Probe) -> list[Entry]:
        whole, key = probe.query.fields[Field.WHOLE], probe.query.fields[Field.KEY]
        holders, rarity = probe.holders, probe.rarity
        worth = {
            term: (whole.get(term, 0) + key.get(term, 0)) * rarity[term] ** 1.5
            for term in chain(whole, key)
            if holders[term] > 0
        }
        order = sorted(worth, key=lambda term: -worth[term] / math.sqrt(holders[term]))[:MAX_TERMS]
        postings = list(accumulate(map(holders.__getitem__, order)))
        limit = max(BY_TERMS, self.top_k)

        def within(most: int) -> list[Entry]:
            chosen = order[: max(1, bisect_right(postings, most))]
            return self._gather(
                partial(
                    self._contenders, probe.query, {t: math.ceil(UNIT * worth[t]) for t in chosen}
                ),
                limit,
            )

        if not order:
            return []
        found = within(POSTINGS)
        if len(found) >= self.top_k + RUNNERS_UP or postings[-1] <= POSTINGS:
            return found
        # The rarest terms were rare indeed, or their entries did not pass the filter.
        allowed = self.index.allowed(self.where, FEW_ENTRIES + 1)
        if len(allowed) <= FEW_ENTRIES:
            return self.load(allowed)
        return within(MORE_POSTINGS)

    def by_vector(self, model: str, vector: Vector) -> list[Entry]:
        source = partial(self.index.finder.by_vector, model, vector)
        return self._gather(source, max(BY_VECTOR, self.top_k))

    def load(self, numbers: Sequence[int]) -> list[Entry]:
        """Terms, meaning and the signature often find the same entry, which is read once."""
        new = [number for number in numbers if number not in self.loaded]
        self.loaded.update({e["number"]: Entry(**e) for e in self.index.load(new)})
        return [self.loaded[number] for number in numbers if number in self.loaded]

    def _contenders(
        self, query: Query, worth: dict[int, int], where: Where, limit: int
    ) -> list[int]:
        weights = self.index.finder.by_terms(worth, where, limit)
        least = OF_THE_BEST * max(weights.values(), default=0)
        if not query.is_prose:  # Prose shares few words even with its own lesson.
            least = max(least, OF_THE_QUERY * sum(worth.values()))
        contenders = sum(weight >= least for weight in weights.values())
        return list(weights)[: max(contenders, self.top_k + RUNNERS_UP)]

    def _gather(self, source: Source, limit: int) -> list[Entry]:
        """Ask again, without them, while a few subjects with many entries fill the places."""
        found: list[Entry] = []
        where = self.where
        for _ in range(ROUNDS):
            batch = self.load(list(source(where, limit)))
            found += batch
            subjects = Counter(entry.subject_id for entry in found)
            is_crowded = len(batch) >= self.top_k + RUNNERS_UP
            if not is_crowded or len(subjects) >= max(len(batch) // 3, self.top_k):
                break
            where = self.where.also(f"subject_id NOT IN ({marks([*subjects])})", *subjects)
        return found
