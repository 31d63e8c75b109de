"""The patterns that are offered unasked. They come from the last mining while that is fresh."""

from reflexion.service.budget import clip
from reflexion.service.lessons.mining import Pattern, mine_store
from reflexion.service.workspace import EVERY_PROJECT, Project
from reflexion_store import Store
from reflexion_store.records import PatternStatus, Survey, new_id

SMALL_STORE = 1000
"""Up to here, mining is quick enough to be done in passing."""
STALE_GROWTH = 0.02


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


def discard_surveys(store: Store, project: str) -> None:
    """After any change but a new occurrence: a decision, an edit, a retirement, a deletion."""
    every = [each.project for each in store.surveys.all()] if project == EVERY_PROJECT else []
    store.surveys.delete([project, EVERY_PROJECT, *every], by="project")


def offers(patterns: list[Pattern]) -> list[str]:
    return [
        f'Pattern {each.id} has recurred {each.size} times: "{clip(each.suggested_lesson, 200)}" '
        f"`reflexion accept {each.id}` makes it a rule; `reflexion reject {each.id}` drops it."
        for each in patterns
        if each.band == "high" and each.status is PatternStatus.CANDIDATE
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
    return offers(sorted(patterns, key=lambda each: reflection_id not in each.reflection_ids))[:1]


def _has_grown(kept: Survey | None, occurrences: int, share: float) -> bool:
    surveyed = kept.occurrences if kept else 0
    return abs(occurrences - surveyed) > surveyed * share
