"""Observations for tests of mining."""

from itertools import cycle

from reflexion.patterns import Observation


def observe(*lessons, roles=("engineering",), first_cycle=1, prefix="r", advice=""):
    """One observation for each lesson, in successive cycles, with the roles taking turns."""
    return [
        Observation(f"{prefix}{i}", lesson, role, first_cycle + i, "success", advice)
        for i, (lesson, role) in enumerate(zip(lessons, cycle(roles)))
    ]


def ids(observations):
    return {observation.reflection_id for observation in observations}
