"""Commits a failure, once, before anything that could go wrong is tried."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from reflexion.service.base.arguments import Intake, without_own_output
from reflexion.text.signature import is_generic, signature
from reflexion_store import InvalidInput, Store
from reflexion_store.records import Failure, now

SAME_EVENT = timedelta(hours=1)
"""A report this soon after an equal one is the same failure, if that one has no reflection yet or
both name one task. So a call whose answer was lost can be sent again."""


@dataclass(frozen=True, kw_only=True)
class Report:
    """A failure as it reaches us, before redaction."""

    project: str
    role: str
    task: str
    error: str
    task_id: str | None = None
    cycle: int | None = None
    stack_trace: str | None = None
    code: str | None = None
    previous_attempts: Sequence[str] = ()
    command: str | None = None
    exit_code: int | None = None
    captured: bool = False


def draft_failure(report: Report, intake: Intake) -> Failure:
    """The report redacted, cut and signed. Its cycle is not settled until it is added."""
    error = without_own_output(report.error)
    if not error.strip():
        raise InvalidInput("`error` holds only Reflexion's own output. Pass the failing output.")
    error, stack_trace = intake.keep("error", error), intake.keep("stackTrace", report.stack_trace)
    return Failure(
        project=report.project,
        role=report.role,
        cycle=report.cycle or 0,
        task_id=report.task_id,
        task=intake.keep("task", report.task),
        error=error,
        stack_trace=stack_trace,
        code=intake.keep("code", report.code),
        previous_attempts=intake.keep_attempts(report.previous_attempts),
        command=intake.keep("command", report.command) or None,
        exit_code=report.exit_code,
        signature=signature(f"{error}\n{stack_trace}".strip()),
        captured=report.captured,
    )


def add_failure(store: Store, draft: Failure, *, cycle: int | None = None) -> Failure:
    """Store a draft as a new failure, in the given cycle or else the next."""
    with store.transaction():
        known, next_cycle = store.together(
            lambda: store.failures.has_reflection(draft.project, draft.signature),
            lambda: store.cycles.next(draft.project, draft.task_id) if cycle is None else cycle,
        )
        settled = {
            "cycle": next_cycle,
            "repeated": known and not is_generic(draft.signature),
        }
        failure = draft.model_copy(update=settled)
        store.failures.add(failure)
    return failure


def record_failure(store: Store, report: Report, intake: Intake) -> Failure:
    """Store a reported failure, unless a hook, the terminal or an earlier call already has."""
    draft = draft_failure(report, intake)
    with store.transaction():
        if stored := _sent_before(store, draft, report.cycle):
            return stored
        waiting = store.failures.pending(
            20, project=draft.project, signature=draft.signature, since=now() - SAME_EVENT
        )
        same = next((failure for failure in waiting if _is_same_event(failure, draft)), None)
        if same is None:
            return add_failure(store, draft, cycle=report.cycle)
        # The caller knows more than a hook did: what it was doing, and what it had tried.
        told = ("role", "task", "task_id", "stack_trace", "code", "previous_attempts")
        changes = {name: value for name in told if (value := getattr(draft, name))}
        if report.cycle is not None:
            changes["cycle"] = report.cycle
        return store.failures.update(same, captured=False, **changes)


def _sent_before(store: Store, draft: Failure, cycle: int | None) -> Failure | None:
    """The failure of a report that was equal word for word, and named the same task."""
    if draft.task_id is None:
        return None
    fields = ("project", "signature", "task_id", "role", "task", "error", "stack_trace", "code")
    same = {name: getattr(draft, name) for name in (*fields, "previous_attempts")}
    found = store.failures.latest(1, offset=0, since=now() - SAME_EVENT, cycle=cycle, **same)
    return found[0] if found else None


def _is_same_event(stored: Failure, reported: Failure) -> bool:
    if stored.captured:
        same_task = stored.task_id is None or reported.task_id in (None, stored.task_id)
        return same_task and not is_generic(stored.signature)
    fields = {"role", "task", "task_id", "code", "previous_attempts"}
    return stored.model_dump(include=fields) == reported.model_dump(include=fields)
