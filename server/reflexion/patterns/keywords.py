"""Weigh each lesson's words by TF-IDF, and keep the strongest as its keywords."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from reflexion.patterns.vocabulary import GENERIC_WORDS
from reflexion.patterns.words import Reader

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
ASIDE_WEIGHT = 0.6  # after a dash or a semicolon, a lesson tends to give its reasons
REPEAT_EXPONENT = 0.3  # a word said ten times counts double

# A word that no other lesson has cannot link two lessons. It only tells how much else a lesson
# is about, so it may not crowd out the words that can.
UNSHARED_WEIGHT = 0.85
MAX_UNSHARED = 4


GENERIC_STEMS = frozenset(Reader().stems(" ".join(GENERIC_WORDS)))

_ASIDE = re.compile(r"—| [-–]{1,2} |; ")


def keyword_vectors(lessons: Sequence[str], roles: Iterable[str], reader: Reader) -> list[Vector]:
    """A unit vector for each lesson. The names of roles count as generic words."""
    generic = GENERIC_STEMS.union(*map(reader.stems, roles))
    counts = [_count(text, reader) for text in lessons]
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
    # A set's order follows the hash seed; `fsum` gives the same sum in any order.
    return math.fsum([a[stem] * b[stem] for stem in a.keys() & b.keys()])


def _count(text: str, reader: Reader) -> Vector:
    stems = reader.stems(text)
    aside = _ASIDE.search(text)
    before_aside = len(reader.stems(text[: aside.start()])) if aside else len(stems)
    counts: Vector = dict(Counter(stems[:before_aside]))
    for stem in stems[before_aside:]:
        counts[stem] = counts.get(stem, 0) + ASIDE_WEIGHT
    return counts


def _vector(counts: Vector, weights: Vector, frequency: Mapping[str, int]) -> Vector:
    scores = {
        stem: weights[stem] * (count**REPEAT_EXPONENT if count > 1 else count)
        for stem, count in counts.items()
    }
    unshared = {stem: scores[stem] for stem in scores if frequency[stem] == 1}
    for surplus in strongest(unshared, len(unshared))[MAX_UNSHARED:]:
        del scores[surplus]
    keywords = strongest(scores, MAX_KEYWORDS)
    length = math.hypot(*(scores[stem] for stem in keywords))
    return {stem: scores[stem] / length for stem in keywords}
