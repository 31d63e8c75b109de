"""Commands that were run, and what they showed about failures and reflections."""

from enum import StrEnum

from pydantic import Field, JsonValue

from reflexion_store.records.base import Record, new_id
from reflexion_store.records.reflections import State


class Run(Record):
    """One command, and how it went. Its output is kept only in its failure, if it has one."""

    id: str = Field(default_factory=lambda: new_id("x"))
    role: str
    cycle: int
    task_id: str | None = None
    command: str
    folder: str
    exit_code: int | None
    duration_ms: int
    timed_out: bool = False
    signals: list[dict[str, JsonValue]] = []
    heat: float
    failure_id: str | None = None


class Check(Record):
    """A command that fails for an agent, and is watched until it passes."""

    id: str = Field(default_factory=lambda: new_id("w"))
    agent: str
    folder: str
    command: str
    failure_id: str
    signature: str
    tests: int
    snapshot: str
    """The working tree when it last failed, which is `created_at`."""


class Change(Record):
    """An agent's edit, or a command that can change something, made while a check was failing."""

    id: str = Field(default_factory=lambda: new_id("d"))
    agent: str
    path: str
    """The edited file, or the folder that the command ran in."""
    command: str | None = None


class Fix(Record):
    """What changed between a check's failure and its pass."""

    id: str = Field(default_factory=lambda: new_id("i"))
    failure_id: str
    signature: str
    run_id: str
    commands: list[str] = []
    files: list[str] = []
    diff: str = ""


class EventKind(StrEnum):
    SHOWN = "shown"  # An agent was handed it for a failure with an equal signature.
    HELPED = "helped"  # A fix followed, or someone called it helpful.
    MOVED = "moved"  # Its state changed.


class Event(Record):
    """A line in a reflection's story."""

    id: str = Field(default_factory=lambda: new_id("e"))
    reflection_id: str
    kind: EventKind
    failure_id: str | None = None
    occasion: str | None = None
    """The task or conversation that it was shown in."""
    state: State | None = None
    cause: str = ""


class Memo(Record):
    id: str = Field(default_factory=lambda: new_id("m"))
    conversation: str
    kind: str
    subject: str
    value: str = ""
