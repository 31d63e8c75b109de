"""Find the themes that recur in a set of reflections, without a store and without tokens."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from reflexion.patterns.cluster import (
    Embed,
    Group,
    Observation,
    Wording,
    average_linkage,
    read_lessons,
    single_linkage,
)
from reflexion.patterns.naming import name_of, shared_keywords, suggest_lesson
from reflexion.patterns.scores import Band, band_of, cohesion_of, confidence_of
from reflexion.patterns.words import Reader

__all__ = ["Band", "Cluster", "Embed", "Method", "Observation", "band_of", "mine"]

Method: TypeAlias = Literal["keyword", "hybrid", "jaccard"]

# The most central lessons of a cluster say all that its name and its advice need.
SPEAKERS = 10


@dataclass(frozen=True)
class Cluster:
    """Observations on one theme."""

    theme: str
    description: str
    keywords: tuple[str, ...]
    confidence: float
    band: Band
    size: int
    """The number of observations, which can exceed the number of reflections."""
    cohesion: float
    """How alike the members are, from 0 to 1. One clear theme scores about 0.8."""
    consistency: float
    """The share of members with the commonest outcome."""
    cross_role: bool
    """Whether two or more roles have two or more members each."""
    roles: tuple[str, ...]
    role_distribution: Mapping[str, int]
    reflection_ids: tuple[str, ...]
    """Distinct, the most central first."""
    suggested_lesson: str


def mine(
    observations: Iterable[Observation],
    *,
    method: Method = "keyword",
    min_cluster_size: int = 3,
    recent_window: int = 50,
    latest_cycle: int | None = None,
    embed: Embed | None = None,
) -> list[Cluster]:
    """Every cluster, by falling confidence, with cross-role clusters first among equals.

    A member is recent if it is from the `recent_window` cycles that end at `latest_cycle`, which
    defaults to the latest one observed. Only the `hybrid` method calls `embed`.
    """
    if method not in get_args(Method):
        raise ValueError(f"No mining method {method!r}. Use one of {', '.join(get_args(Method))}.")
    if method == "hybrid" and embed is None:
        raise ValueError("The hybrid method needs embeddings. Pass `embed`, or use `keyword`.")
    observations = list(observations)
    if latest_cycle is None:
        latest_cycle = max((observation.cycle for observation in observations), default=0)

    reader = Reader()
    lessons = read_lessons(observations, reader, embed if method == "hybrid" else None)
    link = single_linkage if method == "jaccard" else average_linkage
    groups = ([lessons[i] for i in group] for group in link([each.point for each in lessons]))
    clusters = [
        _cluster(_central_first(group), reader, recent_after=latest_cycle - recent_window)
        for group in groups
        if sum(len(lesson.observations) for lesson in group) >= min_cluster_size
    ]
    return sorted(clusters, key=lambda c: (-c.confidence, not c.cross_role, -c.size, c.theme))


def _central_first(lessons: Sequence[Wording]) -> list[Wording]:
    whole = Group.union(lesson.point for lesson in lessons for _ in lesson.observations)
    return sorted(lessons, key=lambda lesson: whole.similarity(lesson.point), reverse=True)


def _cluster(lessons: Sequence[Wording], reader: Reader, recent_after: int) -> Cluster:
    members = [observation for lesson in lessons for observation in lesson.observations]
    size = len(members)
    cohesion = cohesion_of(lessons)
    recent = sum(member.cycle > recent_after for member in members)
    confidence = confidence_of(size, cohesion, recent / size)
    roles = dict(Counter(sorted(member.role for member in members)).most_common())
    outcomes = Counter(member.outcome for member in members)
    speakers = lessons[:SPEAKERS]
    stems = shared_keywords(speakers)
    theme, keywords = name_of(stems, speakers, reader)
    return Cluster(
        theme=theme,
        description=_describe(members, list(roles), keywords),
        keywords=keywords,
        confidence=confidence,
        band=band_of(confidence),
        size=size,
        cohesion=cohesion,
        consistency=round(max(outcomes.values()) / size, 3),
        cross_role=sum(count >= 2 for count in roles.values()) >= 2,
        roles=tuple(roles),
        role_distribution=roles,
        reflection_ids=tuple(dict.fromkeys(member.reflection_id for member in members)),
        suggested_lesson=suggest_lesson(stems, speakers, reader),
    )


def _describe(members: Sequence[Observation], roles: Sequence[str], keywords: Sequence[str]) -> str:
    first, last = min(m.cycle for m in members), max(m.cycle for m in members)
    times = "once" if len(members) == 1 else f"{len(members)} times"
    who = " and ".join(roles) if len(roles) <= 2 else f"{len(roles)} roles"
    when = f"cycle {first}" if first == last else f"cycles {first} to {last}"
    return f"Noted {times} by {who} in {when}, on: {', '.join(keywords[:5])}."
