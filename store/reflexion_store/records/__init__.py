"""The records that a store keeps. They are plain data, and know nothing of storage."""

from reflexion_store.records.base import Model, Record, new_id, now
from reflexion_store.records.reflections import (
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
    "Analysis",
    "Failure",
    "Link",
    "LinkType",
    "Model",
    "ModelCall",
    "Occurrence",
    "Outcome",
    "Record",
    "Reflection",
    "RootCause",
    "State",
    "new_id",
    "now",
]
