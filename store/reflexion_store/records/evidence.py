"""Commands that were run, and what they showed about failures and reflections."""

from datetime import UTC, datetime
from enum import StrEnum

from pydantic import AwareDatetime, Field, JsonValue

from reflexion_store.records.base import Model, Record, new_id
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


class OpenFailure(Record):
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
    job: str = ""
    causes: list[str] = []
    """Those that it has not got past yet."""
    tries: int = 1
    """How often the job has failed since it last passed."""
    first_failed_at: AwareDatetime | None = None
    """When the first of those tries failed, if that was not this one."""
    is_unsandboxed: bool = False
    """The command ran outside its client's sandbox."""


class Change(Record):
    """An agent's edit, or a command that can change something, made while a check was failing."""

    id: str = Field(default_factory=lambda: new_id("d"))
    agent: str
    path: str
    """The edited file, or the folder that the command ran in."""
    command: str | None = None
    failed_job: str = ""
    """If the command failed, the job of the step at which it stopped."""


class FixKind(StrEnum):
    COMMAND = "command"  # The job was run another way.
    SETUP = "setup"  # Another command readied it.
    EDIT = "edit"
    RETRY = "retry"  # It passed with nothing changed.


class Terms(StrEnum):
    """Whether the evidence lets code offer a fix by itself."""

    OFFERED = "offered"
    WORDED = "worded"  # A person has put it in their own words.
    IF_UNDONE = "if_undone"  # It is an edit, offered only where its lines are gone again.
    SEEN_ONCE = "seen_once"  # It is offered once a second conversation needs it.
    UNCLEAR = "unclear"  # Other things changed too, so it may not be the cure.
    ONE_OFF = "one_off"  # It holds a value of that day, or cannot be quoted whole.
    UNKNOWN = "unknown"  # It runs a program that is not known to be harmless.
    UNSAFE = "unsafe"
    UNJUDGED = ""  # An earlier release stored it, and it has yet to be upgraded.


class Fix(Record):
    """What got past one cause. Its failure and its run are those that it was first seen in."""

    id: str = Field(default_factory=lambda: new_id("i"))
    failure_id: str
    signature: str
    run_id: str
    commands: list[str] = []
    files: list[str] = []
    diff: str = ""
    kind: FixKind = FixKind.EDIT
    cause: str = ""
    family: str = ""
    job: str = ""
    adds: list[str] = []
    drops: list[str] = []
    worked: int = 1
    failed: int = 0
    retired: bool = False
    conversations: list[str] = []
    """The last few that met its cause, and got past it this way."""
    needed_at: AwareDatetime | None = None
    terms: Terms = Terms.UNJUDGED
    wording: str = ""
    """A person's words, which are told in place of its own."""
    needs: list[str] = []
    """The files that it names and that were there. `FILE#NAME` is a script that FILE defines."""
    checkout: str = ""
    """The checkout whose full path it spells out, if it does."""
    misses: int = 0
    """How often in a row an agent has followed it and failed."""
    used_at: AwareDatetime | None = None
    """About when an agent last followed it and passed."""


class Inquiry(StrEnum):
    """Whether a model has been consulted on a struggle's cause since."""

    NONE = ""
    ASKED = "asked"
    ANSWERED = "answered"  # It wrote a lesson, or declined.


class Struggle(Record):
    """One agent's meeting with one cause, from its first failure until it got past it."""

    id: str = Field(default_factory=lambda: new_id("g"))
    agent: str
    occasion: str
    """Its task or conversation."""
    cause: str
    failure_id: str
    """The latest."""
    repeated: bool = False
    """Its failure had a reflection already, or another task or conversation had met the cause."""
    commands: int = 1
    """Those that failed, and those between them and before the pass. With 0, the record only names
    the cause of a failure that a later one took over from."""
    idle: int = 0
    """The commands since its last failure. They count once it fails again, or passes."""
    is_open: bool = True
    passed: bool = False
    shown: bool = False
    helped: bool = False
    """The agent applied what it was shown, and got past the cause. The ledger sets both."""
    baseline: int | None = None
    """The commands that the cause took the first time, if advice was shown and that is known."""
    inquiry: Inquiry = Inquiry.NONE


class ActKind(StrEnum):
    FAILED = "failed"
    RAN = "ran"
    EDITED = "edited"
    SAID = "said"


class Act(Model):
    """One step of an episode."""

    kind: ActKind
    text: str
    """A command as typed at the project's root, a short diff, or the agent's remark."""
    at: AwareDatetime
    error: str = ""
    """The telling lines of a command's error that no earlier step has."""
    failure_id: str = ""


class Episode(Record):
    """What happened from a failure to its pass, or to giving up. It has its struggle's id."""

    occasion: str
    cause: str
    failure_id: str
    """The first."""
    steps: list[Act] = Field(min_length=1)
    passed: bool = False
    stored_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    """Later than `created_at`, if it was learned from a log."""


class Moment(StrEnum):
    BRIEFING = "briefing"
    BEFORE = "before"  # A call was held, with the lesson as the reason.
    ACT = "act"  # The lesson came along with a call that could not be held.
    FAILURE = "failure"
    WRITING = "writing"  # The agent wrote it: a reflection on its own failure, or a rule.
    REQUEST = "request"  # The agent was asked for something, and told no lesson.


class Applied(StrEnum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


class Showing(Record):
    """One time that an agent had a lesson in hand, and what came of it."""

    id: str = Field(default_factory=lambda: new_id("s"))
    lesson_id: str = ""
    """Empty for words of no stored lesson, and once the lesson is forgotten."""
    occasion: str
    """The task or conversation."""
    agent: str
    moment: Moment
    key: str = ""
    """A hash of the words, for as long as the agent's context holds them."""
    characters: int = 0
    """Of the whole message, on the first of its showings."""
    failure_id: str = ""
    struggle_id: str = ""
    on_trial: bool = False
    """The lesson is meant for this failure's cause, so what follows is evidence of it."""
    applied: Applied = Applied.UNKNOWN
    passed: bool = False
    """The agent then got past the cause."""

    def anew(self, **changes: object) -> "Showing":
        return self.model_copy(update={"id": new_id("s"), **changes})


class EventKind(StrEnum):
    HELPED = "helped"  # It was applied and the cause was passed, or someone called it helpful.
    MOVED = "moved"  # Its state or its words changed.


class Event(Record):
    """A line in a lesson's history."""

    id: str = Field(default_factory=lambda: new_id("e"))
    reflection_id: str
    """The id of the lesson, whatever its source."""
    kind: EventKind
    failure_id: str | None = None
    occasion: str | None = None
    state: State | None = None
    cause: str = ""


class MemoKind(StrEnum):
    CAPTURED = "captured"  # A failure's id.
    STARTED = "started"
    BACKGROUND = "background"  # The id of a command that is still running.
    ASKED = "asked"  # A cause that the agent was asked to reflect on.
    REFLECTING = "reflecting"  # A cause that a model is being asked about.
    HELD = "held"  # An agent's name, with a lesson that holds the rest of its batch of calls.
    KEPT = "kept"  # A rule's id, with the line that the person has yet to see.


class Memo(Record):
    id: str = Field(default_factory=lambda: new_id("m"))
    conversation: str
    kind: str
    subject: str
    value: str = ""


class Bookmark(Record):
    """How far a conversation, or its log, has been followed. It never expires."""

    place: str = ""
    """Up to where `learn` has read."""
    heard: str = ""
    """A short hash of each command that a hook reported."""
