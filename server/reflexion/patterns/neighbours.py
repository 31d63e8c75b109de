"""Choose the pairs worth comparing, in numbers that grow only linearly with the store."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from reflexion.patterns.groups import Group
from reflexion.patterns.keywords import MAX_KEYWORDS, strongest

NEIGHBOURS = 10
NEIGHBOURS_IN_LARGE_STORE = 5
LARGE_STORE = 2000
REMEMBERED_PER_NEIGHBOUR = 4
BLOCK_ROWS = 256


def neighbours(groups: Sequence[Group]) -> list[tuple[int, int]]:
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
        for stem in strongest(group.keywords, MAX_KEYWORDS):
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
