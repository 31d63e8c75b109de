"""What a backend brings to the search: quick ways to find the entries worth ranking."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from reflexion_store.sql import Where

Hashes = NDArray[np.uint32]
Floats = NDArray[np.float32]


class Index(Protocol):
    """Entries are known by their number. Writes happen inside the caller's transaction.

    `where` is on the columns of `search_entries`.
    """

    def vector_problem(self) -> str | None:
        """Why it can neither keep nor search vectors at present, and what to do."""

    def add_terms(self, terms: Mapping[int, Hashes]) -> None: ...

    def add_vectors(self, model: str, vectors: Mapping[int, Floats]) -> None:
        """Keep one unit vector for each entry, in place of any that it had."""

    def remove(self, terms: Mapping[int, Hashes]) -> None:
        """Drop these entries, given with the terms that they were added with."""

    def by_terms(self, weights: Mapping[int, int], where: Where, limit: int) -> Sequence[int]:
        """The entries whose terms weigh the most in sum, best first, and then newest first."""

    def by_vector(self, model: str, vector: Floats, where: Where, limit: int) -> Sequence[int]:
        """Approximately the nearest entries among those with a vector of this model."""
