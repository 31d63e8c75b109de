"""How far the members of a cluster are about one thing, and how far it can be trusted."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Literal, TypeAlias

from reflexion.patterns.cluster import Wording, blend

Band: TypeAlias = Literal["high", "review", "emerging"]

# From mean similarity to cohesion. Short lessons that a reader calls one theme have a mean cosine
# of only 0.2 or so. The flat stretch before that puts four recent lessons with little in common
# up for review, but not three, which meet by chance far more often.
SCALE = ((0.0, 0.0), (0.08, 0.36), (0.14, 0.45), (0.2, 0.8), (0.4, 0.93), (0.7, 1.0))

# One shared word adds no more than this to what the other shared words add.
LONE_WORD = 0.1

FULL_SIZE = 10

REVIEW_FROM, HIGH_FROM = 0.5, 0.8

USUAL_THRESHOLD, LOWEST_THRESHOLD, HIGHEST_THRESHOLD = 0.7, 0.3, 0.9
SPREAD = 0.2
"""How far from the usual threshold people's own are taken to lie, as a standard deviation."""
SLIPS = 0.1
"""The share of decisions taken to be made for some other reason than the confidence."""
ENOUGH_DECISIONS = 10


def cohesion_of(lessons: Sequence[Wording]) -> float:
    """The mean similarity of two members, scaled so that one clear theme scores about 0.8."""
    if len(lessons) == 1:
        return 1.0
    size = sum(len(lesson.observations) for lesson in lessons)
    similarity = _wording(lessons, size)
    meanings = [
        lesson.point.meaning
        for lesson in lessons
        for _ in lesson.observations
        if lesson.point.meaning is not None
    ]
    if meanings:
        total = sum(meanings[1:], meanings[0])
        between = float(total @ total - sum(meaning @ meaning for meaning in meanings))
        similarity = blend(similarity, between / (size * (size - 1)))
    return round(_scaled(similarity), 3)


def _wording(lessons: Sequence[Wording], size: int) -> float:
    weights: dict[str, list[float]] = defaultdict(list)
    for lesson in lessons:
        for stem, weight in lesson.point.keywords.items():
            weights[stem] += [weight] * len(lesson.observations)
    # What each word adds to the mean cosine. One that only two members share makes a chain of
    # pairs rather than a theme, so it adds nothing.
    parts = [
        (sum(each) ** 2 - sum(weight**2 for weight in each)) / (size * (size - 1))
        for each in weights.values()
        if len(each) >= min(size, 3)
    ]
    first = max(parts, default=0)
    others = sum(parts) - first
    return others + min(first, LONE_WORD + others)


def _scaled(similarity: float) -> float:
    for (left, low), (right, high) in pairwise(SCALE):
        if similarity <= right:
            return max(0.0, low + (high - low) * (similarity - left) / (right - left))
    return 1.0


def confidence_of(size: int, cohesion: float, recent_share: float) -> float:
    # Rounded here, so that the figure shown is the one that thresholds and bands see.
    return round(0.4 * min(size / FULL_SIZE, 1) + 0.4 * cohesion + 0.2 * recent_share, 3)


def threshold_of(decisions: Sequence[tuple[float, bool]], start: float) -> float:
    """The confidence that best divides what was accepted (True) from what was rejected.

    It is the median of the levels, each weighed by how well it explains the decisions, since the
    one best level leaps with a single slip. It leaves `start` by a step with each decision.
    """
    levels = [percent / 100 for percent in range(102)]
    slips = [sum((at >= level) != accepted for at, accepted in decisions) for level in levels]
    fewest = min(slips)
    weights = (
        (SLIPS / (1 - SLIPS)) ** (count - fewest)
        * math.exp(-(((level - USUAL_THRESHOLD) / SPREAD) ** 2) / 2)
        for level, count in zip(levels, slips, strict=True)
    )
    totals = list(accumulate(weights))
    best = levels[bisect_left(totals, totals[-1] / 2)]
    # Only a rejection is a reason to rise, and only an acceptance one to fall.
    if not any(accepted == (best < start) for _, accepted in decisions):
        return start
    moved = start + (best - start) * min(len(decisions) / ENOUGH_DECISIONS, 1)
    return round(min(max(moved, LOWEST_THRESHOLD), HIGHEST_THRESHOLD), 2)


def band_of(confidence: float) -> Band:
    """`high` from 0.8, `review` from 0.5, else `emerging`."""
    if confidence >= HIGH_FROM:
        return "high"
    return "review" if confidence >= REVIEW_FROM else "emerging"
