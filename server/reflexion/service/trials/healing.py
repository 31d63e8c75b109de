"""What a healer is asked, and what it tells its fixer, its observer and its caller."""

from typing import Literal

from pydantic import Field

from reflexion import terminal
from reflexion.service.evidence.commands import MAX_TIMEOUT_MS
from reflexion.service.messages import FilledText, Result, WritingRequest
from reflexion.service.trials.genome import AttemptCount
from reflexion.service.views import ReflectionView
from reflexion_store.records import (
    AttemptVerdict,
    Escalation,
    Model,
)


class HealRequest(WritingRequest):
    check: FilledText
    task: FilledText | None = None
    cwd: FilledText | None = None
    max_attempts: AttemptCount | None = None
    check_timeout_s: float = Field(600, ge=0.001, le=MAX_TIMEOUT_MS / 1000)
    fix_timeout_s: float = Field(1200, ge=0.001, le=MAX_TIMEOUT_MS / 1000)


class Brief(Model):
    """What a fixer is told. `prompt` holds all the rest, laid out for a model."""

    task: str
    check: str
    attempt_number: int
    max_attempts: int
    error: str
    buffer: list[str]
    lessons: list[str]
    prompt: str


class Round(Model):
    attempt_number: int = Field(description="0 is the check before any fix.")
    verdict: AttemptVerdict
    tried: str
    reason: str
    failure_id: str | None
    reflection: ReflectionView | None


class Healed(Result):
    verdict: Literal["success", "escalate", "interrupted"]
    task_id: str | None = Field(None, description="Null if the check passed from the start.")
    attempts: int = 0
    history: list[Round] = []
    buffer: list[str] = []
    options: list[Escalation] = []
    verified: list[str] = []


class Observer:
    """Is told of a healer's progress. This one does nothing with it."""

    def checking(self) -> None: ...

    def reflecting(self) -> None: ...

    def judged(self, round: Round) -> None: ...

    def fixing(self, brief: Brief) -> None: ...

    def output(self, stream: terminal.Stream, text: str) -> None: ...
