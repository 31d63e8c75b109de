"""`patterns`: the themes that recur in a store's reflections, each with an identity that lasts.

Those that are offered unasked come from the last mining, the survey, while that is fresh.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from reflexion.patterns import Band, Cluster, Method, Observation, mine
from reflexion.patterns.cluster import Embeddings
from reflexion.patterns.scores import (
    HIGH_FROM,
    LOWEST_THRESHOLD,
    REVIEW_FROM,
    USUAL_THRESHOLD,
    band_of,
    threshold_of,
)
from reflexion.service.base.arguments import Result, ScopedRequest, Share
from reflexion.service.base.workspace import EVERY_PROJECT, Project, Workspace
from reflexion.service.lessons.waiting import note_on_waiting, waiting_causes
from reflexion.text.shorten import clip
from reflexion_store import Store
from reflexion_store.records import AcceptedLesson, Decision, Model, PatternStatus, Survey, new_id

WHAT_FEEDS_IT = "`reflexion learn` and then `reflexion reflect` write some from past sessions."
MAX_OBSERVATIONS = 10_000
SMALL_STORE = 1000
"""Up to here, mining is quick enough to be done in passing."""
STALE_GROWTH = 0.02
FROM_BELOW_EVERY = 5
"""Of so many new reflections or decisions, one brings up a pattern from below the threshold."""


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


def _one_complaint(value: object, read: ValidatorFunctionWrapHandler) -> object:
    try:
        return read(value)
    except ValidationError:
        raise ValueError("must be a number from 0 to 1, or `auto`") from None


Embed = Callable[[list[str]], "Embeddings | None"]
"""None without a model."""


class PatternsRequest(ScopedRequest):
    threshold: Annotated[Share | Literal["auto"], WrapValidator(_one_complaint)] = Field(
        USUAL_THRESHOLD, description="The least confidence, or `auto`."
    )
    max_patterns: int = Field(10, ge=1)
    min_cluster_size: int = Field(3, ge=2)
    recent_window: int = Field(50, ge=1, description="In cycles.")
    method: Method = "keyword"
    status: PatternStatus | None = None


class Patterns(Result):
    analyzed: int
    threshold: float
    below_threshold: int
    patterns: list[Pattern]


@dataclass(frozen=True)
class Mined:
    patterns: list[Pattern]
    analyzed: int
    notes: list[str]


@dataclass(frozen=True)
class Threshold:
    """What `auto` stands for."""

    value: float
    decisions: int

    @classmethod
    def learned(cls, store: Store, scope: str | None, start: float) -> "Threshold":
        decided = [
            (each.confidence, status is PatternStatus.ACCEPTED)
            for status in (PatternStatus.ACCEPTED, PatternStatus.REJECTED)
            for each in store.decisions.all(project=scope, status=status)
            if each.confidence is not None
        ]
        return cls(threshold_of(decided, start), len(decided))

    @property
    def note(self) -> str:
        if not self.decisions:
            return f"The threshold is {self.value}, and will follow what you accept and reject."
        source = f"{self.decisions} decision{'s' * (self.decisions > 1)}"
        return f"The threshold is {self.value}, learned from {source}."


@dataclass(frozen=True)
class Shortlist:
    """The candidates to put before a person."""

    threshold: Threshold
    above: list[Pattern]
    from_below: list[Pattern]
    """At most one, now and then. If only those above were judged, the threshold could not fall."""

    @property
    def notes(self) -> list[str]:
        return [self.threshold.note] + [
            f"{each.id} is below it, and is shown in case it is too high."
            for each in self.from_below
        ]


def patterns(workspace: Workspace, request: PatternsRequest) -> Patterns:
    return _listing(workspace, request, to_review=False)


def suggestions(workspace: Workspace, request: PatternsRequest) -> Patterns:
    """As `patterns`, but that `auto` gives the shortlist."""
    return _listing(workspace, request, to_review=True)


def shortlist(
    store: Store, scope: str | None, patterns: list[Pattern], *, asked: bool = True
) -> Shortlist:
    """Of patterns that come best first. It mines nothing, and is the same until the store changes.

    Until people have decided, it is the band `review` for one who `asked`, and else `high`.
    """
    threshold = Threshold.learned(store, scope, REVIEW_FROM if asked else HIGH_FROM)
    candidates = [each for each in patterns if each.status is PatternStatus.CANDIDATE]
    above = [each for each in candidates if each.confidence >= threshold.value]
    below = [each for each in candidates if LOWEST_THRESHOLD <= each.confidence < threshold.value]
    if not (threshold.decisions and below):
        return Shortlist(threshold, above, [])
    turn = threshold.decisions + store.occurrences.count(project=scope)
    is_due = turn % FROM_BELOW_EVERY == 0 or (asked and not above)
    return Shortlist(threshold, above, below[:1] if is_due else [])


def _listing(workspace: Workspace, request: PatternsRequest, *, to_review: bool) -> Patterns:
    store, project = workspace.store, workspace.project(request.project)
    scope = project.within(request.scope)
    mined = mine_store(
        store,
        scope,
        min_confidence=project.settings.min_confidence,
        method=request.method,
        embed=lambda texts: workspace.search.embed(texts),  # Only `hybrid` needs the search.
        min_cluster_size=request.min_cluster_size,
        recent_window=request.recent_window,
    )
    statuses = {request.status} if request.status else {*PatternStatus} - {PatternStatus.REJECTED}
    wanted = [pattern for pattern in mined.patterns if pattern.status in statuses]
    notes = [*project.notes_on(request.scope), *mined.notes]
    from_below: list[Pattern] = []
    if request.threshold != "auto":
        threshold = request.threshold
    elif to_review:
        chosen = shortlist(store, scope, wanted)
        threshold, from_below = chosen.threshold.value, chosen.from_below
        notes += chosen.notes
    else:
        learned = Threshold.learned(store, scope, USUAL_THRESHOLD)
        threshold = learned.value
        notes.append(learned.note)
    shown = [pattern for pattern in wanted if pattern.confidence >= threshold] + from_below
    below = len(wanted) - len(shown)

    if (surplus := len(shown) - request.max_patterns) > 0:
        notes.append(f"{surplus} more reach the threshold; raise the maximum.")
    elif below and not shown:
        notes.append(
            f"No pattern reaches {threshold}; {below} below it. "
            f"A threshold of {int(wanted[0].confidence * 10) / 10} shows the best of them."
        )
    elif not mined.patterns:
        notes.append(f"No {request.min_cluster_size} reflections share a theme yet.")
        waiting = len(waiting_causes(store, scope))
        notes.append(note_on_waiting(waiting, everywhere=not scope) if waiting else WHAT_FEEDS_IT)
    return Patterns(
        analyzed=mined.analyzed,
        threshold=threshold,
        below_threshold=below,
        patterns=shown[: request.max_patterns],
        notes=notes,
    )


def mine_store(
    store: Store,
    scope: str | None,
    *,
    min_confidence: float,
    method: Method = "keyword",
    embed: Embed = lambda _: None,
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
    if method == "hybrid" and embed(["probe"]) is None:
        method = "keyword"
        notes.append("No embedding model is ready, so `keyword` was used. Run `reflexion doctor`.")
    clusters = mine(
        observations,
        method=method,
        min_cluster_size=min_cluster_size,
        recent_window=recent_window,
        embed=partial(_embed, embed),
    )
    lessons = {each.id: each for each in store.lessons.all()}
    known = [e for e in store.decisions.all() if _reaches(e, lessons.get(e.lesson_id or ""), scope)]
    found = list(zip(clusters, _identify(store, scope, clusters, known), strict=True))
    ids = {decision.id for _, decision in found}
    for each in known:
        lesson = lessons.get(each.lesson_id or "")
        if lesson and each.id not in ids and scope in (None, lesson.project):
            found.append((_remains(each, lesson), each))
    patterns = [
        Pattern(**asdict(cluster), id=each.id, status=each.status, lesson_id=each.lesson_id)
        for cluster, each in sorted(found, key=lambda pair: -pair[0].confidence)
    ]
    return Mined(patterns, len(observations), notes)


def last_survey(store: Store, scope: str | None) -> Survey | None:
    """As it was last mined, at once."""
    return store.surveys.get(scope or EVERY_PROJECT)


def patterns_of(kept: Survey | None) -> list[Pattern]:
    return [Pattern.model_validate(pattern) for pattern in kept.patterns] if kept else []


def is_stale(kept: Survey | None, occurrences: int) -> bool:
    """A large store's patterns may lag by 2% of its reflections."""
    return _has_grown(kept, occurrences, 0 if occurrences <= SMALL_STORE else STALE_GROWTH)


def survey(store: Store, scope: str | None, *, min_confidence: float) -> list[Pattern]:
    """The current patterns, which are mined if the last ones are stale."""
    kept, occurrences = last_survey(store, scope), store.occurrences.count(project=scope)
    if not is_stale(kept, occurrences):
        return patterns_of(kept)
    key = scope or EVERY_PROJECT
    # A discard takes this claim too, so what was edited or forgotten meanwhile is not written back.
    claim = Survey(id=new_id("s"), project=key, occurrences=occurrences, patterns=[])
    store.surveys.add(claim)
    patterns = mine_store(store, scope, min_confidence=min_confidence).patterns
    dumped = [pattern.model_dump(mode="json") for pattern in patterns]
    with store.transaction():
        if store.surveys.get(claim.id):
            store.surveys.delete([key], by="project")
            store.surveys.add(claim.model_copy(update={"id": key, "patterns": dumped}))
    return patterns


def offers(
    store: Store, scope: str | None, patterns: list[Pattern], *, about: str | None = None
) -> list[str]:
    """What is said unasked, best first. A pattern that holds the reflection `about` leads."""
    chosen = shortlist(store, scope, patterns, asked=False)
    above = sorted(chosen.above, key=lambda each: about not in each.reflection_ids)
    learned = f" {chosen.threshold.note}" if chosen.threshold.decisions else ""
    # Few are said, so one from below that came last would never be.
    return [_offer(each) + " ".join(["", *chosen.notes]) for each in chosen.from_below] + [
        _offer(each) + learned for each in above
    ]


def offers_after_writing(store: Store, project: Project, reflection_id: str) -> list[str]:
    """At most one offer, by preference of the reflection's own pattern.

    A write must stay quick, so a large store's patterns are left to `stats` and `patterns`.
    """
    occurrences = store.occurrences.count_up_to(SMALL_STORE + 1, project=project.name)
    if occurrences > SMALL_STORE:
        return []
    kept = last_survey(store, project.name)
    # The dearer a mining, the more writes share its cost.
    if _has_grown(kept, occurrences, min(0.1, occurrences / 2000)):
        patterns = survey(store, project.name, min_confidence=project.settings.min_confidence)
    else:
        patterns = patterns_of(kept)
    return offers(store, project.name, patterns, about=reflection_id)[:1]


def _offer(pattern: Pattern) -> str:
    lesson = clip(pattern.suggested_lesson, 200)
    return (
        f'Pattern {pattern.id} has recurred {pattern.size} times: "{lesson}" '
        f"`reflexion accept {pattern.id}` makes it a rule; "
        f"`reflexion reject {pattern.id}` drops it."
    )


def _has_grown(kept: Survey | None, occurrences: int, share: float) -> bool:
    surveyed = kept.occurrences if kept else 0
    return abs(occurrences - surveyed) > surveyed * share


def _embed(embed: Embed, texts: list[str]) -> Embeddings:
    vectors = embed(texts)
    assert vectors is not None, "a model that has loaded stays loaded"
    return vectors


def _reaches(decision: Decision, lesson: AcceptedLesson | None, scope: str | None) -> bool:
    """A person's decision holds both for all projects and in each project that it concerns."""
    if decision.project == (scope or EVERY_PROJECT):
        return True
    if decision.status is PatternStatus.CANDIDATE:
        return False
    is_told_here = not lesson or lesson.is_global or lesson.project == scope
    return scope is None or (decision.project == EVERY_PROJECT and is_told_here)


def _remains(decision: Decision, lesson: AcceptedLesson) -> Cluster:
    """A pattern that has a lesson is still listed when its reflections no longer make a cluster."""
    return Cluster(
        theme=lesson.theme,
        description="Its reflections no longer make a pattern.",
        keywords=tuple(lesson.keywords),
        confidence=decision.confidence or 0,
        band=band_of(decision.confidence or 0),
        size=0,
        cohesion=0,
        consistency=0,
        cross_role=False,
        roles=tuple(lesson.roles),
        role_distribution={},
        reflection_ids=(),
        suggested_lesson=lesson.text,
    )


def _identify(
    store: Store, scope: str | None, clusters: list[Cluster], decisions: list[Decision]
) -> list[Decision]:
    """For each cluster, the known pattern that it has grown from, or else a new one."""
    known = {decision.id: decision for decision in decisions}
    holders = defaultdict(list)
    for decision in known.values():
        for reflection_id in decision.reflection_ids:
            holders[reflection_id].append(decision.id)

    claims = []
    for index, cluster in enumerate(clusters):
        shared = Counter(key for member in cluster.reflection_ids for key in holders[member])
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
    moved = [
        (each, clusters[index].confidence)
        for index, each in chosen.items()
        if each.confidence != clusters[index].confidence
        and (each.status is PatternStatus.CANDIDATE or each.confidence is None)
    ]
    if new or moved:
        with store.transaction():
            taken = {each.id for each in store.decisions.among(d.id for d in new.values())}
            store.decisions.add(*(each for each in new.values() if each.id not in taken))
            for each, confidence in moved:
                store.decisions.update(each, confidence=confidence)
    return [chosen.get(index) or new[index] for index in range(len(clusters))]


def _candidate(scope: str | None, cluster: Cluster) -> Decision:
    project = scope or EVERY_PROJECT
    members = " ".join([project, *sorted(cluster.reflection_ids)])
    digest = hashlib.blake2b(members.encode(), digest_size=5).hexdigest()
    return Decision(
        id=f"p_{digest}",
        project=project,
        reflection_ids=list(cluster.reflection_ids),
        confidence=cluster.confidence,
    )
