"""Turn lessons into points, and join those into groups, without a similarity matrix."""

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING, Self, TypeAlias

from reflexion.patterns.words import Reader, Vector, dot, keyword_vectors, strongest, tidy

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Embeddings: TypeAlias = "NDArray[np.float32]"
Embed: TypeAlias = Callable[[list[str]], Embeddings]
"""Turns texts into unit vectors, one row each."""

MEANING_SHARE = 0.35
# Unrelated lessons are about this alike by chance, even once centred.
CHANCE = 0.075
# The mean of a few lessons may be their very theme, so a small store is centred only in part.
BACKGROUND_LESSONS = 30

NEIGHBOURS = 10
NEIGHBOURS_IN_LARGE_STORE = 5
LARGE_STORE = 2000
REMEMBERED_PER_NEIGHBOUR = 4
BLOCK_ROWS = 256

MIN_SIMILARITY = 0.135
MAX_ROUNDS = 3

# The fit that a member needs is a share of its group's median fit, within these bounds.
MIN_FIT = 0.25
AMPLE_FIT = 0.4
MIN_SHARE_OF_MEDIAN = 0.6

JACCARD_KEYWORDS = 5
MIN_JACCARD = 0.3


@dataclass(frozen=True, order=True)
class Observation:
    """One occurrence of a reflection. A merged reflection has one for each task and role."""

    reflection_id: str
    lesson: str
    role: str
    cycle: int
    outcome: str
    advice: str = ""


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


@dataclass(frozen=True, slots=True)
class Wording:
    """A text, and every observation of it. Its `point` is a group of one."""

    text: str
    point: Group
    observations: list[Observation]


def read_lessons(
    observations: Iterable[Observation], reader: Reader, embed: Embed | None
) -> list[Wording]:
    """One lesson for each text that says something, in an order that the input's cannot sway."""
    by_text = defaultdict(list)
    for observation in sorted(observations):
        by_text[tidy(observation.lesson)].append(observation)
    texts = [text for text in sorted(by_text) if _says_something(text, reader)]
    roles = {observation.role for same in by_text.values() for observation in same}
    vectors = keyword_vectors(texts, roles, reader)
    meanings = _meanings_of(texts, embed) if embed and texts else [None] * len(texts)
    points = zip(texts, vectors, meanings, strict=True)
    return [
        Wording(text, Group([position], vector, meaning), by_text[text])
        for position, (text, vector, meaning) in enumerate(points)
    ]


def average_linkage(lessons: Sequence[Group]) -> list[list[int]]:
    """Join the closest groups for as long as their members are alike on average."""
    groups = [Group.union([lesson]) for lesson in lessons]
    # Each lesson has few neighbours, so two halves of one large theme may not meet until
    # they are compared as groups, in a later round.
    for _ in range(MAX_ROUNDS):
        before, groups = len(groups), _join_neighbours(groups)
        if len(groups) == before:
            break
    return [part for group in groups for part in _shed_stragglers(group.members, lessons)]


def single_linkage(lessons: Sequence[Group]) -> list[list[int]]:
    """Join any two lessons whose sets of top keywords overlap enough, by Jaccard's measure."""
    tops = [strongest(lesson.keywords, JACCARD_KEYWORDS) for lesson in lessons]
    parents = list(range(len(lessons)))
    for a, b in _neighbours([Group([i], dict.fromkeys(top, 1.0)) for i, top in enumerate(tops)]):
        if len({*tops[a]} & {*tops[b]}) / len({*tops[a], *tops[b]}) >= MIN_JACCARD:
            parents[_root(parents, b)] = _root(parents, a)
    members = defaultdict(list)
    for position in range(len(lessons)):
        members[_root(parents, position)].append(position)
    return list(members.values())


def blend(wording: float, meaning: float) -> float:
    """One similarity from the cosine of keywords and that of embeddings."""
    return (1 - MEANING_SHARE) * wording + MEANING_SHARE * (meaning - CHANCE) / (1 - CHANCE)


def _meanings_of(texts: list[str], embed: Embed) -> Embeddings:
    """A unit vector for each text, less what all the texts of this store have in common.

    A text that is mostly not in Latin letters gets zeros: to an English model all such look alike.
    """
    import numpy as np

    legible = np.array([[2 * len(text.encode("ascii", "ignore")) > len(text)] for text in texts])
    vectors = embed(texts) * legible
    centred = (vectors - vectors.sum(axis=0) / (legible.sum() + BACKGROUND_LESSONS)) * legible
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return np.asarray(centred / np.maximum(lengths, 1e-6), dtype=np.float32)


def _says_something(text: str, reader: Reader) -> bool:
    # A name alone, such as `NullPointerException`, is shared by any number of unrelated causes.
    return len(reader.stems(text)) >= (1 if " " in text else 2)


def _neighbours(groups: Sequence[Group]) -> list[tuple[int, int]]:
    """Pairs of positions, the lower first."""
    count = NEIGHBOURS if len(groups) < LARGE_STORE else NEIGHBOURS_IN_LARGE_STORE
    return sorted({*_by_keyword(groups, count), *_by_meaning(groups, count)})


def _by_keyword(groups: Sequence[Group], count: int) -> Iterator[tuple[int, int]]:
    # A keyword remembers only its latest groups. Where thousands share it, each is still
    # linked to some of the others, and the links chain.
    latest: dict[str, deque[tuple[int, float]]] = defaultdict(
        lambda: deque(maxlen=count * REMEMBERED_PER_NEIGHBOUR)
    )
    for position, group in enumerate(groups):
        overlap: dict[int, float] = defaultdict(float)
        for stem in strongest(group.keywords):
            weight = group.keywords[stem] / len(group.members)
            for earlier, earlier_weight in latest[stem]:
                overlap[earlier] += weight * earlier_weight
            latest[stem].append((position, weight))
        for earlier in sorted(overlap, key=overlap.__getitem__)[-count:]:
            yield earlier, position


def _by_meaning(groups: Sequence[Group], count: int) -> Iterator[tuple[int, int]]:
    means = [group.meaning / len(group.members) for group in groups if group.meaning is not None]
    if not means:
        return
    import numpy as np

    matrix = np.stack(means)
    for start in range(0, len(matrix), BLOCK_ROWS):
        end = start + BLOCK_ROWS
        for position, row in enumerate(matrix[start:end] @ matrix[:end].T, start):
            if wanted := min(position, count):
                nearest = np.argpartition(row[:position], -wanted)[-wanted:]
                yield from ((int(earlier), position) for earlier in nearest)


def _join_neighbours(groups: Sequence[Group]) -> list[Group]:
    # Joining never brings a group closer to another than the closer of its parts was. So a
    # queued similarity is an upper bound, and needs a second look only once it is at the top.
    similarities = ((groups[a].similarity(groups[b]), a, b) for a, b in _neighbours(groups))
    queue = [(-value, a, b) for value, a, b in similarities if value >= MIN_SIMILARITY]
    heapq.heapify(queue)
    parents = list(range(len(groups)))
    queued = set()  # many old pairs come to stand for the same two groups
    while queue:
        negated_bound, a, b = heapq.heappop(queue)
        a, b = _root(parents, a), _root(parents, b)
        if a == b:
            continue
        if (len(groups[a].members), b) < (len(groups[b].members), a):
            a, b = b, a
        similarity = groups[a].similarity(groups[b])
        state = (a, b, len(groups[a].members), len(groups[b].members))
        if similarity >= -negated_bound:
            groups[a].absorb(groups[b])
            parents[b] = a
        elif similarity >= MIN_SIMILARITY and state not in queued:
            queued.add(state)
            heapq.heappush(queue, (-similarity, a, b))
    return [group for position, group in enumerate(groups) if parents[position] == position]


def _shed_stragglers(members: list[int], lessons: Sequence[Group]) -> list[list[int]]:
    """The core of a group, and on its own each member that came in only through a side topic."""
    core = members
    for _ in range(MAX_ROUNDS):
        if len(core) < 2:
            break
        fits = _fits([lessons[member] for member in core])
        least = min(max(MIN_SHARE_OF_MEDIAN * median(fits), MIN_FIT), AMPLE_FIT)
        core = [member for member, fit in zip(core, fits, strict=True) if fit >= least]
    stragglers = [[member] for member in sorted({*members} - {*core})]
    return [sorted(core), *stragglers] if core else stragglers


def _fits(lessons: Sequence[Group]) -> list[float]:
    """For each lesson, its cosine with the sum of the others."""
    whole = Group.union(lessons)
    with_all = [whole.similarity(lesson) * len(lessons) for lesson in lessons]
    with_self = [lesson.similarity(lesson) for lesson in lessons]
    total = sum(with_all)
    return [
        (shared - own) / math.sqrt(own * max(total - 2 * shared + own, own))
        for shared, own in zip(with_all, with_self, strict=True)
    ]


def _root(parents: list[int], position: int) -> int:
    while parents[position] != position:
        parents[position] = parents[parents[position]]
        position = parents[position]
    return position
