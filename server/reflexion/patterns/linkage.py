"""Group lessons by average linkage, without a similarity matrix."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from reflexion.patterns.keywords import Vector, dot


def average_linkage(vectors: Sequence[Vector], floor: float) -> list[list[int]]:
    postings: dict[str, list[int]] = defaultdict(list)
    heap = []
    for i, vector in enumerate(vectors):
        near: set[int] = set()
        for stem in vector:
            near.update(postings[stem][-30:])
            postings[stem].append(i)
        heap += [(-s, j, i) for j in near if (s := dot(vector, vectors[j])) >= floor]
    heapq.heapify(heap)
    sums = [dict(vector) for vector in vectors]
    members = [[i] for i in range(len(vectors))]
    owner = list(range(len(vectors)))
    while heap:
        bound, i, j = heapq.heappop(heap)
        a, b = sorted((owner[i], owner[j]), key=lambda g: -len(members[g]))
        if a == b:
            continue
        similarity = dot(sums[a], sums[b]) / len(members[a]) / len(members[b])
        if similarity < -bound - 1e-9:
            if similarity >= floor:
                heapq.heappush(heap, (-similarity, i, j))
            continue
        for stem, weight in sums[b].items():
            sums[a][stem] = sums[a].get(stem, 0) + weight
        for member in members[b]:
            owner[member] = a
        members[a] += members[b]
        members[b] = []
    return [group for group in members if group]
