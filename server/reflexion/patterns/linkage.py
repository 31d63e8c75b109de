"""Join lessons into groups, without a similarity matrix."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from reflexion.patterns.groups import Group
from reflexion.patterns.keywords import strongest
from reflexion.patterns.neighbours import neighbours

MIN_SIMILARITY = 0.135
MAX_ROUNDS = 3

# The fit that a member needs is a share of its group's median fit, within these bounds.
MIN_FIT = 0.25
AMPLE_FIT = 0.4
MIN_SHARE_OF_MEDIAN = 0.6

JACCARD_KEYWORDS = 5
MIN_JACCARD = 0.3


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
    for a, b in neighbours([Group([i], dict.fromkeys(top, 1.0)) for i, top in enumerate(tops)]):
        if len({*tops[a]} & {*tops[b]}) / len({*tops[a], *tops[b]}) >= MIN_JACCARD:
            parents[_root(parents, b)] = _root(parents, a)
    members = defaultdict(list)
    for position in range(len(lessons)):
        members[_root(parents, position)].append(position)
    return list(members.values())


def _join_neighbours(groups: Sequence[Group]) -> list[Group]:
    # Joining never brings a group closer to another than the closer of its parts was. So a
    # queued similarity is an upper bound, and needs a second look only once it is at the top.
    similarities = ((groups[a].similarity(groups[b]), a, b) for a, b in neighbours(groups))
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
