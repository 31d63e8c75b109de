"""The records that a store keeps. They are plain data, and know nothing of storage."""

from reflexion_store.records.access import Token
from reflexion_store.records.base import Model, Record, new_id, now
from reflexion_store.records.evidence import Change, Check, Event, EventKind, Fix, Run
from reflexion_store.records.lessons import Decision, Lesson, PatternStatus, Survey
from reflexion_store.records.memos import Memo
from reflexion_store.records.reflections import (
    UNSTATED_CONFIDENCE,
    Analysis,
    Failure,
    Link,
    LinkType,
    ModelCall,
    Occurrence,
    Outcome,
    Reflection,
    RootCause,
    State,
)
from reflexion_store.records.trials import (
    Attempt,
    AttemptVerdict,
    Correction,
    Escalation,
    GateVerdict,
    KeptCorrection,
    Priority,
    Review,
    Task,
    TaskStatus,
)

__all__ = [
    "UNSTATED_CONFIDENCE",
    "Analysis",
    "Attempt",
    "AttemptVerdict",
    "Change",
    "Check",
    "Correction",
    "Decision",
    "Escalation",
    "Event",
    "EventKind",
    "Failure",
    "Fix",
    "GateVerdict",
    "KeptCorrection",
    "Lesson",
    "Link",
    "LinkType",
    "Memo",
    "Model",
    "ModelCall",
    "Occurrence",
    "Outcome",
    "PatternStatus",
    "Priority",
    "Record",
    "Reflection",
    "Review",
    "RootCause",
    "Run",
    "State",
    "Survey",
    "Task",
    "TaskStatus",
    "Token",
    "new_id",
    "now",
]
