"""A failure, its reflection and the outcome as one flat row, which `import` can read back."""

from collections.abc import Iterator

from reflexion_store import Store
from reflexion_store.records import Failure, Fix, Occurrence, Outcome, Reflection

_OF_FAILURE = ("error", "stackTrace", "code", "previousAttempts", "command", "exitCode")
_OF_REFLECTION = (
    *("whyItFailed", "rootCause", "lesson", "nextTimeApproach", "confidence"),
    *("whatWorked", "state"),
)


def trajectories(store: Store, project: str | None) -> Iterator[dict[str, object]]:
    """One for each time that a lesson was drawn, then one for each failure that has none."""
    for page in store.occurrences.pages(project=project):
        failure_ids = [each.failure_id for each in page if each.failure_id]
        failures = {each.id: each for each in store.failures.among(failure_ids)}
        reflections = {e.id: e for e in store.reflections.among(e.reflection_id for e in page)}
        fixes = _last_fixes(store, failure_ids)
        for each in page:
            failure_id = each.failure_id or ""
            reflection = reflections.get(each.reflection_id)
            yield _row(each, failures.get(failure_id), reflection, fixes.get(failure_id))
    for failed in store.failures.pages(project=project):
        failure_ids = [each.id for each in failed]
        explained = store.occurrences.pluck("failure_id", failure_ids, by="failure_id")
        fixes = _last_fixes(store, failure_ids)
        yield from (_row(f, f, None, fixes.get(f.id)) for f in failed if f.id not in explained)


def _last_fixes(store: Store, failure_ids: list[str]) -> dict[str, Fix]:
    return {fix.failure_id: fix for fix in store.fixes.among(failure_ids, by="failure_id")}


def _row(
    event: Occurrence | Failure,
    failure: Failure | None,
    reflection: Reflection | None,
    fix: Fix | None,
) -> dict[str, object]:
    """Every row has every key, as the loaders of data sets expect."""
    told = event.model_dump(mode="json")
    failed = failure.model_dump(mode="json") if failure else {}
    learned = reflection.model_dump(mode="json") if reflection else {}
    return {
        "occurrenceId": event.id if isinstance(event, Occurrence) else None,
        "failureId": failed.get("id"),
        "reflectionId": learned.get("id"),
        **{key: told[key] for key in ("project", "role", "cycle", "taskId", "task")},
        "timestamp": told["createdAt"],
        **{key: failed.get(key) for key in _OF_FAILURE},
        **{key: learned.get(key) for key in _OF_REFLECTION},
        "outcome": told.get("outcome", Outcome.FAILURE),
        "fix": fix and fix.model_dump(include={"commands", "files", "diff"}),
    }
