"""Failures, the reflections on them, their patterns and lessons, and the links between records."""

from enum import StrEnum

from pydantic import AwareDatetime, Field, JsonValue

from reflexion_store.records.base import Model, Record, new_id

UNSTATED_CONFIDENCE = 0.5
"""For a lesson whose author gave none. It claims nothing, and is just enough to be recalled."""


class RootCause(StrEnum):
    MISUNDERSTOOD_REQUIREMENTS = "misunderstood_requirements"
    MISSING_CONTEXT = "missing_context"
    WRONG_APPROACH = "wrong_approach"
    DEPENDENCY_ISSUE = "dependency_issue"
    TYPE_MISMATCH = "type_mismatch"
    INTEGRATION_FAILURE = "integration_failure"
    TEST_LOGIC_ERROR = "test_logic_error"
    ENVIRONMENT_ISSUE = "environment_issue"
    RACE_CONDITION = "race_condition"
    RESOURCE_EXHAUSTION = "resource_exhaustion"
    API_MISUSE = "api_misuse"
    SECURITY_VIOLATION = "security_violation"
    OTHER = "other"


class State(StrEnum):
    """What the evidence says of a reflection."""

    UNVERIFIED = "unverified"
    VERIFIED = "verified"
    DISPUTED = "disputed"
    RETIRED = "retired"


class Outcome(StrEnum):
    FAILURE = "failure"
    PARTIAL = "partial"
    SUCCESS = "success"


class LinkType(StrEnum):
    TRIGGERS = "TRIGGERS"  # failure -> reflection
    VERIFIES = "VERIFIES"  # run -> reflection
    SUPERSEDES = "SUPERSEDES"  # reflection -> reflection
    SUPPORTS = "SUPPORTS"  # reflection -> lesson


class Failure(Record):
    """Something that went wrong, as it was reported or captured."""

    id: str = Field(default_factory=lambda: new_id("f"))
    role: str
    cycle: int
    task_id: str | None = None
    task: str
    error: str
    stack_trace: str = ""
    code: str = ""
    previous_attempts: list[str] = []
    command: str | None = None
    exit_code: int | None = None
    signature: str
    """Equal for the same error with other paths, line numbers, addresses and times."""
    captured: bool = False
    """Seen by the terminal or a hook, rather than reported. Such a failure can expire."""
    repeated: bool = False
    """Its signature already had a reflection when it happened."""
    flaky: bool = False
    """Its check passed later, with nothing changed."""
    fix_id: str | None = None
    """The fix that got past it. Empty if that fix was forgotten."""
    declined: str = ""
    """Why a model found no lesson in it."""

    @property
    def whole_error(self) -> str:
        return f"{self.error}\n{self.stack_trace}".strip()


class Analysis(Model):
    """The five findings of a root-cause analysis, whoever wrote it."""

    why_it_failed: str = ""
    root_cause: RootCause = RootCause.OTHER
    lesson: str
    next_time_approach: str = ""
    confidence: float = Field(UNSTATED_CONFIDENCE, ge=0, le=1)


class Reflection(Record, Analysis):
    """An analysis that is kept. Its role, cycle and task are those of its first occurrence."""

    id: str = Field(default_factory=lambda: new_id("r"))
    role: str
    cycle: int
    outcome: Outcome = Outcome.FAILURE
    what_worked: str = ""
    model: str
    """Who wrote it: a model's name, `caller` or `import`."""
    state: State = State.UNVERIFIED
    tags: list[str] = []
    lesson_key: str
    """Equal for lessons that say the same, which are merged."""
    occurrences: int = 1


class Occurrence(Record):
    """One time that a reflection's lesson was drawn, from a failure or from a success."""

    id: str = Field(default_factory=lambda: new_id("o"))
    reflection_id: str
    failure_id: str | None = None
    role: str
    cycle: int
    task_id: str | None = None
    task: str
    outcome: Outcome = Outcome.FAILURE
    cached: bool = False
    """An earlier analysis was reused, so this one does not extend the cache's hour."""


class Link(Record):
    id: str = Field(default_factory=lambda: new_id("k"))
    type: LinkType
    from_id: str
    to_id: str


class ModelCall(Record):
    """A question put to a model. It is recorded before it is asked, so the daily cap holds."""

    id: str = Field(default_factory=lambda: new_id("c"))
    subject_id: str
    model: str
    input_tokens: int = 0
    output_tokens: int = 0


class PatternStatus(StrEnum):
    CANDIDATE = "candidate"
    ACCEPTED = "accepted"
    REJECTED = "rejected"


class Decision(Record):
    """A pattern's identity and status. It is recognised by its members, however it has grown."""

    status: PatternStatus = PatternStatus.CANDIDATE
    reflection_ids: list[str]
    lesson_id: str | None = None
    confidence: float | None = None
    """As it was last mined before the decision, which is what the person judged."""


class AcceptedLesson(Record):
    """A rule that a person accepted. Its id is `L001`, `L002` and so on."""

    text: str
    theme: str
    keywords: list[str] = []
    roles: list[str] = []
    is_global: bool = False
    pinned: bool = False
    """Every briefing holds it."""
    source_id: str | None = None
    """If `pin` made it: the reflection or the fix that it came from, or empty for given words."""
    follows_source: bool | None = False
    """It has its source's words and state, until it is edited. None until it is upgraded."""
    disputed: bool = False
    retired: bool = False
    """It is kept, but no agent is told it."""
    before: list[str] = []
    """Beginnings of commands, and globs of paths. It is told before such an act, not briefed."""
    said: str = ""
    """If it is a person's rule: their own words, from the last time that they said it."""
    said_at: AwareDatetime | None = None
    said_again: int = 0
    author: str = ""
    """In a team's store, the only one whose agents are told it."""


class ErasedLesson(Record):
    """The id, project and time of a lesson that was deleted. No other lesson gets that id."""


class Survey(Record):
    """The last mining of a scope, kept so that readers need not wait for another."""

    occurrences: int
    patterns: list[dict[str, JsonValue]]
