"""How far a cluster can be trusted."""

from typing import Literal, TypeAlias

Band: TypeAlias = Literal["high", "review", "emerging"]

FULL_SIZE = 10


def confidence_of(size: int, cohesion: float, recent_share: float) -> float:
    # Rounded here, so that the figure shown is the one that thresholds and bands see.
    return round(0.4 * min(size / FULL_SIZE, 1) + 0.4 * cohesion + 0.2 * recent_share, 3)


def band_of(confidence: float) -> Band:
    """`high` from 0.8, `review` from 0.5, else `emerging`."""
    if confidence >= 0.8:
        return "high"
    return "review" if confidence >= 0.5 else "emerging"
