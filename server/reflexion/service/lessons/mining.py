"""Runs the miner over the store, and gives each cluster an identity that lasts as it grows."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from reflexion.patterns import Band, Cluster, Embed, Method, Observation, mine
from reflexion.service.workspace import EVERY_PROJECT
from reflexion_store import Store
from reflexion_store.records import Decision, Model, PatternStatus

if TYPE_CHECKING:
    from reflexion.patterns.records import Embeddings

MAX_OBSERVATIONS = 10_000


class Pattern(Model):
    id: str
    theme: str
    description: str
    keywords: list[str]
    confidence: float
    band: Band
    size: int
    cohesion: float
    consistency: float
    cross_role: bool
    roles: list[str]
    role_distribution: dict[str, int]
    reflection_ids: list[str]
    suggested_lesson: str
    status: PatternStatus
    lesson_id: str | None


@dataclass(frozen=True)
class Mined:
    patterns: list[Pattern]
    analyzed: int
    notes: list[str]


def mine_store(
    store: Store,
    scope: str | None,
    *,
    min_confidence: float,
    method: Method = "keyword",
    min_cluster_size: int = 3,
    recent_window: int = 50,
) -> Mined:
    """Every pattern of one project, or of all, best first."""
    notes = []
    rows = store.occurrences.observations(
        MAX_OBSERVATIONS + 1, project=scope, min_confidence=min_confidence
    )
    if len(rows) > MAX_OBSERVATIONS:
        notes.append(f"Only the newest {MAX_OBSERVATIONS:,} reflections were mined.")
    observations = [Observation(**row) for row in rows[:MAX_OBSERVATIONS]]
    if method == "hybrid" and store.search.embed(["probe"]) is None:
        method = "keyword"
        notes.append("No embedding model is ready, so `keyword` was used. Run `reflexion doctor`.")
    clusters = mine(
        observations,
        method=method,
        min_cluster_size=min_cluster_size,
        recent_window=recent_window,
        embed=_embedding(store),
    )
    patterns = [
        Pattern(**asdict(cluster), id=known.id, status=known.status, lesson_id=known.lesson_id)
        for cluster, known in zip(clusters, _identify(store, scope, clusters), strict=True)
    ]
    return Mined(patterns, len(observations), notes)


def _embedding(store: Store) -> Embed:
    def embed(texts: list[str]) -> "Embeddings":
        vectors = store.search.embed(texts)
        assert vectors is not None, "a model that has loaded stays loaded"
        return vectors

    return embed


def _identify(store: Store, scope: str | None, clusters: list[Cluster]) -> list[Decision]:
    """For each cluster, the known pattern that it has grown from, or else a new one."""
    known = {decision.id: decision for decision in store.decisions.all(project=scope)}
    patterns_of = defaultdict(list)
    for decision in known.values():
        for reflection_id in decision.reflection_ids:
            patterns_of[reflection_id].append(decision.id)

    claims = []
    for index, cluster in enumerate(clusters):
        shared = Counter(key for member in cluster.reflection_ids for key in patterns_of[member])
        for key, count in shared.items():
            sizes = len(cluster.reflection_ids), len(known[key].reflection_ids)
            if 2 * count > min(sizes):
                # A person's decision outlasts a candidate that its pattern has absorbed.
                is_candidate = known[key].status is PatternStatus.CANDIDATE
                claims.append((is_candidate, -count / (sum(sizes) - count), index, key))

    chosen: dict[int, Decision] = {}
    for *_, index, key in sorted(claims):
        if index not in chosen and key in known:
            chosen[index] = known.pop(key)

    new = {i: _candidate(scope, c) for i, c in enumerate(clusters) if i not in chosen}
    if new:
        with store.transaction():
            taken = {each.id for each in store.decisions.among(d.id for d in new.values())}
            store.decisions.add(*(each for each in new.values() if each.id not in taken))
    return [chosen.get(index) or new[index] for index in range(len(clusters))]


def _candidate(scope: str | None, cluster: Cluster) -> Decision:
    project = scope or EVERY_PROJECT
    members = " ".join([project, *sorted(cluster.reflection_ids)])
    digest = hashlib.blake2b(members.encode(), digest_size=5).hexdigest()
    return Decision(id=f"p_{digest}", project=project, reflection_ids=list(cluster.reflection_ids))
