"""Join lessons into groups, without a similarity matrix."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from reflexion.patterns.groups import Group
from reflexion.patterns.keywords import strongest
from reflexion.patterns.neighbours import neighbours

MIN_SIMILARITY = 0.15
MIN_SHARE_OF_TYPICAL = 0.5
MAX_ROUNDS = 3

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
    return [_core(group, lessons) for group in groups]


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
    settled = set()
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
        elif similarity >= MIN_SIMILARITY and state not in settled:
            settled.add(state)
            heapq.heappush(queue, (-similarity, a, b))
    return [group for position, group in enumerate(groups) if parents[position] == position]


def _core(group: Group, lessons: Sequence[Group]) -> list[int]:
    """The members without stragglers, which are far less like the rest than is typical."""
    size = len(group.members)
    likeness = {
        member: size * group.similarity(lessons[member])
        - lessons[member].similarity(lessons[member])
        for member in group.members
    }
    least = MIN_SHARE_OF_TYPICAL * median(likeness.values())
    return [member for member in group.members if size < SMALL or likeness[member] >= least]


SMALL = 5


def _root(parents: list[int], position: int) -> int:
    while parents[position] != position:
        parents[position] = parents[parents[position]]
        position = parents[position]
    return position
