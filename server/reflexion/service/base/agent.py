"""Who is working."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Agent:
    """Two agents differ in their role, conversation or subagent."""

    role: str
    conversation: str
    task_id: str | None = None
    subagent: str = ""

    @property
    def name(self) -> str:
        return f"{self.role}@{self.conversation}" + (self.subagent and f"/{self.subagent}")

    @property
    def occasion(self) -> str:
        """The task that it works on, or else its conversation."""
        return self.task_id or self.conversation
