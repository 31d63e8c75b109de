"""Tasks with their attempts, and the reviews of plans at gates.

These name failures and reflections by id, and a reader must allow for one that was forgotten.
"""

from enum import StrEnum

from pydantic import AwareDatetime, Field

from reflexion_store.records.base import Model, Record, new_id


class TaskStatus(StrEnum):
    OPEN = "open"
    ESCALATED = "escalated"  # Its attempts are spent, and it waits for a decision.
    BROKEN_DOWN = "broken_down"  # It waits for its sub-tasks.
    SUCCEEDED = "succeeded"
    ABANDONED = "abandoned"


class Escalation(StrEnum):
    REDEFINE = "redefine"
    BREAK_DOWN = "break_down"
    ABANDON = "abandon"


class Phase(StrEnum):
    """What a healer is doing."""

    CHECKING = "checking"
    REFLECTING = "reflecting"
    FIXING = "fixing"
    INTERRUPTED = "interrupted"  # It was stopped or killed, and so its task is abandoned.


class Task(Record):
    """A goal whose success criteria were stated before the first attempt at it."""

    id: str = Field(default_factory=lambda: new_id("t"))
    role: str
    cycle: int
    conversation: str
    """Where it began. With the role, this names its agent, whichever process carries on."""
    parent_id: str | None = None
    goal: str
    success_criteria: str
    command: str | None = None
    """The check, whose result overrules the agent's claim."""
    folder: str
    timeout_ms: int
    max_attempts: int
    buffer_cap: int
    options: list[Escalation]
    status: TaskStatus = TaskStatus.OPEN
    attempts: int = 0
    earlier_attempts: int = 0
    """Those before its last escalation, which no longer count against `max_attempts`."""
    finished_at: AwareDatetime | None = None
    """When it succeeded, was abandoned or ran out of attempts. Reopening it clears this."""
    phase: Phase | None = None
    """None unless `heal` is working on it, or was interrupted."""
    alive_at: AwareDatetime | None = None
    """Its healer's last sign of life."""


class AttemptVerdict(StrEnum):
    SUCCESS = "success"
    RETRY = "retry"
    ESCALATE = "escalate"


class Attempt(Record):
    id: str = Field(default_factory=lambda: new_id("a"))
    task_id: str
    number: int
    """From 1. A healer's first check, before anything was tried, is 0."""
    verdict: AttemptVerdict
    tried: str
    reason: str
    run_id: str | None = None
    failure_id: str | None = None
    """What was learned from a failed attempt is the reflection on this failure."""
    reflection_id: str | None = None
    """What worked, for a success."""


class GateVerdict(StrEnum):
    APPROVED = "approved"
    REVISE = "revise"
    EXHAUSTED = "exhausted"
    SKIPPED = "skipped"
    NEEDS_REVIEW = "needs_review"


class Priority(StrEnum):
    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Correction(Model):
    target_agent: str = ""
    issue: str
    recommendation: str
    priority: Priority = Priority.MEDIUM


class KeptCorrection(Model):
    """A correction's issue and recommendation are kept as a reflection, so that recall has them."""

    reflection_id: str
    target_agent: str
    priority: Priority


class Review(Record):
    """One round at a gate."""

    id: str = Field(default_factory=lambda: new_id("v"))
    role: str
    task_id: str
    gate: str
    iteration: int
    verdict: GateVerdict
    model: str | None = None
    """Who judged: a model's name or `caller`. None if nobody did."""
    corrections: list[KeptCorrection] = []
    reasoning: str = ""
    plan: str
