"""The buffer: what a task's failed attempts have to tell the next one, within a size cap.

It is built from the store at every reading, so a reflection that comes late appears in it, and one
that is retired or forgotten does not. No model is involved.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from reflexion.text.shorten import clip, fit, json_size
from reflexion.text.signature import is_generic
from reflexion_store import Store
from reflexion_store.records import Attempt, Failure, Reflection, State, Task, TaskStatus

WHOLE = 3
SUMMARY_LINE = 240
SUMMARY_SHARE = 0.25
"""The part of the cap that the newest attempts must leave to the older ones."""
DEAD_ENDS, FAILURES_READ = 5, 50
NO_CHANGE = "No file changed."


@dataclass(frozen=True)
class Setback:
    """A failed attempt, with the reflection on it if there is one."""

    attempt: Attempt
    reflection: Reflection | None

    def lines(self) -> list[str]:
        attempt, reflection = self.attempt, self.reflection
        told = {f"Attempt {attempt.number}": attempt.tried, "Failed": attempt.reason}
        if not attempt.number:
            told = {"Before any attempt": attempt.reason}
        if reflection:
            told["Why"] = reflection.why_it_failed
            told["Lesson"] = reflection.lesson
            told["Next"] = reflection.next_time_approach
        return [f"{label}: {text}" for label, text in told.items() if text]

    def gist(self) -> str:
        if self.reflection:
            return self.reflection.lesson
        return f"{clip(self.attempt.tried, SUMMARY_LINE // 2)} (failed: {self.attempt.reason})"


def attempts_of(store: Store, task: Task) -> list[Attempt]:
    return sorted(store.attempts.all(task_id=task.id), key=lambda attempt: attempt.number)


def setbacks_of(store: Store, task: Task) -> list[Setback]:
    """Oldest first."""
    failed = [attempt for attempt in attempts_of(store, task) if attempt.failure_id]
    drawn = store.occurrences.among((str(each.failure_id) for each in failed), by="failure_id")
    reflections = {
        reflection.id: reflection
        for reflection in store.reflections.among(each.reflection_id for each in drawn)
        if reflection.state is not State.RETIRED
    }
    newest = {
        each.failure_id: reflections[each.reflection_id]
        for each in drawn
        if each.reflection_id in reflections
    }
    return [Setback(attempt, newest.get(attempt.failure_id)) for attempt in failed]


def buffer_of(setbacks: Sequence[Setback], cap: int) -> list[str]:
    """A summary of the older attempts, if there are any, and then the newest ones."""
    older, newest = setbacks[:-WHOLE], [each.lines() for each in setbacks[-WHOLE:]]
    room = int(cap * (1 - SUMMARY_SHARE)) if older else cap
    fitted = iter(fit([line for lines in newest for line in lines], room))
    entries = ["\n".join(islice(fitted, len(lines))) for lines in newest]
    return [_summary(older, cap - json_size(entries)), *entries] if older else entries


def dead_ends(store: Store, task: Task, failure: Failure) -> list[str]:
    """What the project's other tasks tried in vain against this failure, newest first."""
    same = store.failures.latest(FAILURES_READ, project=task.project, signature=failure.signature)
    ids = {each.id for each in same}
    found: dict[str, str] = {}
    for other in reversed(store.tasks.among({e.task_id for e in same if e.task_id} - {task.id})):
        # Where the error says little, only the check makes two failures one.
        if is_generic(failure.signature) and other.command != task.command:
            continue
        for before, attempt in reversed(list(pairwise(attempts_of(store, other)))):
            # One that led to another failure, and so to success, may have been half of the fix.
            is_vain = attempt.failure_id in ids or other.status is not TaskStatus.SUCCEEDED
            if before.failure_id in ids and attempt.failure_id and is_vain:
                found.setdefault(attempt.tried, attempt.reason)
    found.pop(NO_CHANGE, None)
    entries = [f"Tried: {tried}\nFailed: {reason}" for tried, reason in found.items()]
    return fit(entries[:DEAD_ENDS], task.buffer_cap)


def beyond(buffer: Sequence[str], lessons: Sequence[str]) -> list[str]:
    """The recalled lessons that the buffer does not hold already."""
    return [lesson for lesson in lessons if not any(lesson in entry for entry in buffer)]


def _summary(older: Sequence[Setback], room: int) -> str:
    """The distinct lessons that fit the room: the commonest first, then the newest."""
    first, last = older[0].attempt.number, older[-1].attempt.number
    span = f"Attempt {first}" if first == last else f"Attempts {first} to {last}"
    causes = Counter(each.reflection.root_cause for each in older if each.reflection)
    counts = ", ".join(f"{count} {cause}" for cause, count in causes.most_common(3))
    lines = [f"{span} failed too{f' ({counts})' if counts else ''}. In short:"]
    gists = Counter(" ".join(each.gist().split()) for each in reversed(older)).most_common()
    for shown, (gist, count) in enumerate(gists):
        line = f"- {clip(gist, SUMMARY_LINE)}" + f" ({count} times)" * (count > 1)
        rest = f"- and {len(gists) - shown} more, which the store keeps."
        if json_size([*lines, line, rest]) > room:
            return "\n".join([*lines, rest])
        lines.append(line)
    return "\n".join(lines)
