"""What goes into mining and what comes out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Band: TypeAlias = Literal["high", "review", "emerging"]

Method: TypeAlias = Literal["keyword", "hybrid", "jaccard"]
Embeddings: TypeAlias = "NDArray[np.float32]"
Embed: TypeAlias = Callable[[list[str]], Embeddings]
"""Turns texts into unit vectors, one row each."""


@dataclass(frozen=True, order=True)
class Observation:
    """One occurrence of a reflection. A merged reflection has one for each task and role."""

    reflection_id: str
    lesson: str
    role: str
    cycle: int
    outcome: str
    advice: str = ""


@dataclass(frozen=True)
class Cluster:
    """Observations on one theme."""

    theme: str
    description: str
    keywords: tuple[str, ...]
    confidence: float
    band: Band
    size: int
    """The number of observations, which can exceed the number of reflections."""
    cohesion: float
    """How alike the members are, from 0 to 1. One clear theme scores about 0.8."""
    consistency: float
    """The share of members with the commonest outcome."""
    cross_role: bool
    """Whether two or more roles have two or more members each."""
    roles: tuple[str, ...]
    role_distribution: Mapping[str, int]
    reflection_ids: tuple[str, ...]
    """Distinct, the most central first."""
    suggested_lesson: str
