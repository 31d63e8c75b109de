"""The records that a store keeps. They are plain data, and know nothing of storage."""

from reflexion_store.records.base import Model, Record, new_id, now
from reflexion_store.records.evidence import Change, Check, Event, EventKind, Fix, Run
from reflexion_store.records.lessons import Decision, Lesson, PatternStatus, Survey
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

__all__ = [
    "UNSTATED_CONFIDENCE",
    "Analysis",
    "Change",
    "Check",
    "Decision",
    "Event",
    "EventKind",
    "Failure",
    "Fix",
    "Lesson",
    "Link",
    "LinkType",
    "Model",
    "ModelCall",
    "Occurrence",
    "Outcome",
    "PatternStatus",
    "Record",
    "Reflection",
    "RootCause",
    "Run",
    "State",
    "Survey",
    "new_id",
    "now",
]
