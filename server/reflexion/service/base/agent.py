"""Who is working."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Agent:
    """Two agents differ in their role, conversation or subagent."""

    role: str
    conversation: str
    task_id: str | None = None
    subagent: str = ""
    subagent_type: str = ""
    """Such as `code-reviewer`. It is given only where no role is set."""

    @property
    def acts_as(self) -> str:
        """The role that its failures and runs are stored under."""
        return self.subagent_type or self.role

    @property
    def name(self) -> str:
        return f"{self.role}@{self.conversation}" + (self.subagent and f"/{self.subagent}")

    @property
    def occasion(self) -> str:
        """The task that it works on, or else its conversation."""
        return self.task_id or self.conversation
