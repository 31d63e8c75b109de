"""What a backend brings to the search: quick ways to find the entries worth ranking."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint32]
Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Condition:
    """A portable SQL condition on the columns of `search_entries`."""

    sql: str
    params: tuple[object, ...] = ()

    def also(self, sql: str, *params: object) -> "Condition":
        return Condition(f"{self.sql} AND {sql}", (*self.params, *params))


class Index(Protocol):
    """Entries are known by their number. Writes happen inside the caller's transaction."""

    def add_terms(self, terms: Mapping[int, Hashes]) -> None: ...

    def add_vectors(self, model: str, vectors: Mapping[int, Floats]) -> None:
        """Keep one unit vector for each entry, in place of any that it had."""

    def remove(self, terms: Mapping[int, Hashes]) -> None:
        """Drop these entries, given with the terms that they were added with."""

    def by_terms(self, weights: Mapping[int, int], where: Condition, limit: int) -> Sequence[int]:
        """The entries whose terms weigh the most in sum, best first, and then newest first."""

    def by_vector(self, model: str, vector: Floats, where: Condition, limit: int) -> Sequence[int]:
        """Approximately the nearest entries among those with a vector of this model."""


@runtime_checkable
class MayLackVectors(Protocol):
    """An index whose vectors depend on something that has to be installed."""

    def vector_problem(self) -> str | None:
        """Why it can neither keep nor search vectors at present, and what to do."""
