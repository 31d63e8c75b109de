"""What hooks, which may each be a process of their own, remember within a conversation."""

from pydantic import Field

from reflexion_store.records.base import Record, new_id


class Memo(Record):
    id: str = Field(default_factory=lambda: new_id("m"))
    conversation: str
    kind: str
    subject: str
    value: str = ""
