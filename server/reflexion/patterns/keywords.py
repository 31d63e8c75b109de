"""Weigh each lesson's words by TF-IDF, and keep the strongest as its keywords."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from reflexion.patterns.vocabulary import GENERIC_WORDS
from reflexion.patterns.words import Word, stem_of

Vector: TypeAlias = dict[str, float]
"""Weights by stem."""

MAX_KEYWORDS = 10

# In a store of four lessons on testing, plain IDF would find "test" worthless. So rarity is
# judged as if the store held this many more lessons on other subjects, and is kept within
# bounds, lest the commonest mistake of a large store vanish for being common.
BACKGROUND_LESSONS = 100
MIN_IDF = 1.5
MAX_IDF = 4.2

GENERIC_WEIGHT = 0.35
ASIDE_WEIGHT = 0.6
REPEAT_EXPONENT = 0.3

# A word that no other lesson has cannot link two lessons. It only tells how much else a lesson
# is about, so it may not crowd out the words that can.
UNSHARED_WEIGHT = 0.85
MAX_UNSHARED = 4


GENERIC_STEMS = frozenset(map(stem_of, GENERIC_WORDS))


def keyword_vectors(lessons: Sequence[Sequence[Word]], roles: Iterable[str]) -> list[Vector]:
    """A unit vector for each lesson. The names of roles count as generic words."""
    generic = GENERIC_STEMS.union(map(stem_of, roles))
    counts = [_count(words) for words in lessons]
    frequency = Counter(stem for count in counts for stem in count)
    total = len(lessons) + BACKGROUND_LESSONS
    weights = {
        stem: min(max(math.log(total / lessons_with), MIN_IDF), MAX_IDF)
        * (GENERIC_WEIGHT if stem in generic else 1)
        * (UNSHARED_WEIGHT if lessons_with == 1 else 1)
        for stem, lessons_with in frequency.items()
    }
    return [_vector(count, weights, frequency) for count in counts]


def strongest(vector: Vector, count: int) -> list[str]:
    return sorted(vector, key=vector.__getitem__, reverse=True)[:count]


def dot(a: Vector, b: Vector) -> float:
    if len(a) > len(b):
        a, b = b, a
    return sum([weight * b[stem] for stem, weight in a.items() if stem in b])


def _count(words: Iterable[Word]) -> Vector:
    counts: Vector = {}
    for word in words:
        counts[word.stem] = counts.get(word.stem, 0) + (ASIDE_WEIGHT if word.aside else 1)
    return counts


def _vector(counts: Vector, weights: Vector, frequency: Mapping[str, int]) -> Vector:
    scores = {stem: min(n, n**REPEAT_EXPONENT) * weights[stem] for stem, n in counts.items()}
    ranked = strongest(scores, len(scores))
    surplus = set([stem for stem in ranked if frequency[stem] == 1][MAX_UNSHARED:])
    keywords = [stem for stem in ranked if stem not in surplus][:MAX_KEYWORDS]
    length = math.hypot(*(scores[stem] for stem in keywords))
    return {stem: scores[stem] / length for stem in keywords}
