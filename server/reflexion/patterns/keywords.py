"""Weigh each lesson's words by TF-IDF."""

import math
from collections import Counter
from collections.abc import Sequence, Set

from reflexion.patterns.words import Word

Vector = dict[str, float]

MAX_KEYWORDS = 10
BACKGROUND_LESSONS = 100
GENERIC_WEIGHT = 0.35
ASIDE_WEIGHT = 0.6
UNSHARED_WEIGHT = 0.5


def keyword_vectors(lessons: Sequence[Sequence[Word]], generic: Set[str]) -> list[Vector]:
    frequency = Counter(stem for words in lessons for stem in {word.stem for word in words})
    total = len(lessons) + BACKGROUND_LESSONS
    weight = {
        stem: math.log(total / count)
        * (GENERIC_WEIGHT if stem in generic else 1)
        * (UNSHARED_WEIGHT if count == 1 else 1)
        for stem, count in frequency.items()
    }
    return [_vector(words, weight) for words in lessons]


def _vector(words: Sequence[Word], weight: Vector) -> Vector:
    counts: Vector = {}
    for word in words:
        counts[word.stem] = counts.get(word.stem, 0) + (ASIDE_WEIGHT if word.aside else 1)
    scores = {stem: min(count, count**0.3) * weight[stem] for stem, count in counts.items()}
    top = strongest(scores, MAX_KEYWORDS)
    length = math.hypot(*(scores[stem] for stem in top))
    return {stem: scores[stem] / length for stem in top}


def strongest(vector: Vector, count: int) -> list[str]:
    return sorted(vector, key=vector.__getitem__, reverse=True)[:count]


def dot(a: Vector, b: Vector) -> float:
    if len(a) > len(b):
        a, b = b, a
    return sum([weight * b[stem] for stem, weight in a.items() if stem in b])
