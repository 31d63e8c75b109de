"""From observations to ranked clusters."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from reflexion.patterns.confidence import band_of, confidence_of
from reflexion.patterns.keywords import Vector, dot, keyword_vectors, strongest
from reflexion.patterns.linkage import average_linkage
from reflexion.patterns.records import Cluster, Embed, Method, Observation
from reflexion.patterns.vocabulary import GENERIC_WORDS
from reflexion.patterns.words import Reader, tidy


def mine(
    observations: Iterable[Observation],
    *,
    method: Method = "keyword",
    min_cluster_size: int = 3,
    recent_window: int = 50,
    latest_cycle: int | None = None,
    embed: Embed | None = None,
) -> list[Cluster]:
    """Return every cluster, best first."""
    if method == "hybrid" and embed is None:
        raise ValueError("The hybrid method needs embeddings. Pass `embed`, or use `keyword`.")
    seen = sorted(observations)
    by_text = defaultdict(list)
    for observation in seen:
        by_text[tidy(observation.lesson)].append(observation)
    if latest_cycle is None:
        latest_cycle = max((o.cycle for o in seen), default=0)
    texts = sorted(by_text)
    reader = Reader()
    words = [list(reader.words(text)) for text in texts]
    generic = {reader.stem(word) for word in GENERIC_WORDS | {o.role for o in seen}}
    vectors = keyword_vectors(words, generic)
    clusters = []
    for group in average_linkage(vectors, 0.2):
        size = sum(len(by_text[texts[i]]) for i in group)
        if size < min_cluster_size or not vectors[group[0]]:
            continue
        total: Vector = defaultdict(float)
        for i in group:
            for stem, weight in vectors[i].items():
                total[stem] += weight * len(by_text[texts[i]])
        group.sort(key=lambda i: -dot(vectors[i], total))
        members = [o for i in group for o in by_text[texts[i]]]
        cohesion = min(1, 2 * (dot(total, total) - size) / max(1, size * (size - 1)))
        recent = sum(o.cycle > latest_cycle - recent_window for o in members) / size
        confidence = confidence_of(size, cohesion, recent)
        spelling = {w.stem: texts[i][w.start : w.end].lower() for i in group for w in words[i]}
        keywords = tuple(spelling[stem] for stem in strongest(total, 5))
        roles = dict(Counter(o.role for o in members).most_common())
        clusters.append(
            Cluster(
                theme=" ".join(keywords[:3]).capitalize(),
                description=f"{size} reflections on {', '.join(keywords)}.",
                keywords=keywords,
                confidence=confidence,
                band=band_of(confidence),
                size=size,
                cohesion=round(cohesion, 3),
                consistency=round(max(Counter(o.outcome for o in members).values()) / size, 3),
                cross_role=sum(count >= 2 for count in roles.values()) >= 2,
                roles=tuple(roles),
                role_distribution=roles,
                reflection_ids=tuple(dict.fromkeys(o.reflection_id for o in members)),
                suggested_lesson=members[0].lesson,
            )
        )
    return sorted(clusters, key=lambda c: (-c.confidence, not c.cross_role, -c.size))
