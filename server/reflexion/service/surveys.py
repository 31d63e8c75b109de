"""The patterns that are offered unasked. They come from the last mining while that is fresh."""

from reflexion.service.budget import clip
from reflexion.service.mining import EVERY_PROJECT, Pattern, mine_store
from reflexion.service.workspace import Project
from reflexion_store import Store
from reflexion_store.records import PatternStatus, Survey

SMALL_STORE = 1000
"""Up to here, mining is quick enough to be done in passing."""
STALE_GROWTH = 0.02


def last_survey(store: Store, scope: str | None) -> list[Pattern]:
    """The patterns as they were last mined, at once."""
    survey = store.surveys.get(scope or EVERY_PROJECT)
    return [Pattern.model_validate(pattern) for pattern in survey.patterns] if survey else []


def survey(store: Store, scope: str | None, *, min_confidence: float) -> list[Pattern]:
    """The current patterns. In a large store they may lag by 2% of its reflections."""
    occurrences = store.occurrences.count(project=scope)
    if not _is_stale(store, scope, occurrences, exact=occurrences <= SMALL_STORE):
        return last_survey(store, scope)
    patterns = mine_store(store, scope, min_confidence=min_confidence).patterns
    key = scope or EVERY_PROJECT
    dumped = [pattern.model_dump(mode="json") for pattern in patterns]
    with store.transaction():
        store.surveys.delete([key])
        store.surveys.add(Survey(id=key, project=key, occurrences=occurrences, patterns=dumped))
    return patterns


def discard_surveys(store: Store, project: str) -> None:
    """After any change but a new occurrence: a decision, an edit, a retirement, a deletion."""
    every = [each.id for each in store.surveys.all()] if project == EVERY_PROJECT else []
    store.surveys.delete([project, EVERY_PROJECT, *every])


def offers(patterns: list[Pattern]) -> list[str]:
    return [
        f"Pattern {each.id} has recurred {each.size} times: {clip(each.suggested_lesson, 200)} "
        f"`reflexion accept {each.id}` makes it a rule; `reflexion reject {each.id}` drops it."
        for each in patterns
        if each.band == "high" and each.status is PatternStatus.CANDIDATE
    ]


def offers_after_writing(store: Store, project: Project, reflection_id: str) -> list[str]:
    """At most one offer, by preference of the reflection's own pattern.

    A write must stay quick, so a large store's patterns are left to `stats` and `patterns`.
    """
    occurrences = store.occurrences.count(project=project.name)
    if occurrences > SMALL_STORE:
        return []
    if _is_stale(store, project.name, occurrences, exact=False):
        patterns = survey(store, project.name, min_confidence=project.settings.min_confidence)
    else:
        patterns = last_survey(store, project.name)
    return offers(sorted(patterns, key=lambda each: reflection_id not in each.reflection_ids))[:1]


def _is_stale(store: Store, scope: str | None, occurrences: int, *, exact: bool) -> bool:
    last = store.surveys.get(scope or EVERY_PROJECT)
    surveyed = last.occurrences if last else 0
    return abs(occurrences - surveyed) > (0 if exact else surveyed * STALE_GROWTH)
