"""A set of lessons, held as the sum of their vectors."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from reflexion.patterns.keywords import Vector, dot
from reflexion.patterns.meanings import blend
from reflexion.patterns.records import Embeddings


@dataclass(slots=True, eq=False)
class Group:
    """The dot product of two sums is the sum over all pairs, so no pair need be stored."""

    members: list[int]
    keywords: Vector
    meaning: "Embeddings | None" = None

    @classmethod
    def union(cls, groups: Iterable[Self]) -> Self:
        whole = cls([], {})
        for group in groups:
            whole.absorb(group)
        return whole

    def absorb(self, other: Self) -> None:
        self.members += other.members
        for stem, weight in other.keywords.items():
            self.keywords[stem] = self.keywords.get(stem, 0) + weight
        if other.meaning is not None:
            self.meaning = other.meaning if self.meaning is None else self.meaning + other.meaning

    def similarity(self, other: Self) -> float:
        """The mean cosine between a member of this group and a member of the other."""
        pairs = len(self.members) * len(other.members)
        wording = dot(self.keywords, other.keywords) / pairs
        if self.meaning is None or other.meaning is None:
            return wording
        return blend(wording, float(self.meaning @ other.meaning) / pairs)
