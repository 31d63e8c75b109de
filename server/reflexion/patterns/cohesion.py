"""How far the members of a cluster are about one thing."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from reflexion.patterns.groups import blend
from reflexion.patterns.lessons import Lesson

# Short lessons that a reader calls one theme have a mean cosine of only 0.2 or so.
SCALE = ((0.0, 0.0), (0.1, 0.42), (0.22, 0.8), (0.4, 0.93), (0.7, 1.0))

# What a single shared word can prove: enough to put four recent lessons up for review, not three.
LONE_WORD = 0.1
PAIR = 0.3


def cohesion_of(lessons: Sequence[Lesson]) -> float:
    """The mean similarity of two members, scaled so that one clear theme scores about 0.8."""
    if len(lessons) == 1:
        return 1.0
    size = sum(len(lesson.observations) for lesson in lessons)
    pairs = size * (size - 1)
    similarity = _wording(lessons, pairs)
    meanings = [
        lesson.point.meaning * len(lesson.observations)
        for lesson in lessons
        if lesson.point.meaning is not None
    ]
    if meanings:
        total = sum(meanings[1:], meanings[0])
        similarity = blend(similarity, (float(total @ total) - size) / pairs)
    return round(_scaled(similarity), 3)


def _wording(lessons: Sequence[Lesson], pairs: int) -> float:
    weights = defaultdict(list)
    for lesson in lessons:
        for stem, weight in lesson.point.keywords.items():
            weights[stem] += [weight] * len(lesson.observations)
    # Words that only two members share make a chain, not a theme.
    *others, first = sorted(
        (sum(each) ** 2 - sum(weight**2 for weight in each))
        / pairs
        * (PAIR if len(each) == 2 < len(lessons) else 1)
        for each in weights.values()
    )
    return sum(others) + min(first, LONE_WORD + sum(others))


def _scaled(similarity: float) -> float:
    for (left, low), (right, high) in pairwise(SCALE):
        if similarity <= right:
            return max(0.0, low + (high - low) * (similarity - left) / (right - left))
    return 1.0
