"""Records as callers are shown them."""

from pydantic import Field

from reflexion_store import Store
from reflexion_store.records import Fix, LinkType, Model, Reflection, RootCause, State

LINKS_SHOWN = 10


class LinkView(Model):
    type: LinkType
    from_id: str = Field(alias="from")
    to_id: str = Field(alias="to")


class ReflectionView(Model):
    id: str
    why_it_failed: str
    root_cause: RootCause
    lesson: str
    next_time_approach: str
    confidence: float
    what_worked: str
    tags: list[str]
    state: State
    occurrences: int
    model: str
    links: list[LinkView] = Field(description="The newest first.")

    @classmethod
    def of(cls, store: Store, reflection: Reflection) -> "ReflectionView":
        links = [
            link.model_dump(by_alias=False)
            for link in store.links.around(reflection.id, LINKS_SHOWN)
        ]
        return cls.model_validate(reflection.model_dump() | {"links": links})


def describe_fix(fix: Fix) -> str:
    """A fix in a line or two, and its diff."""
    steps = [f"ran `{command}`" for command in fix.commands]
    if fix.files:
        more = f" and {len(fix.files) - 5} more" if len(fix.files) > 5 else ""
        steps.append(f"changed {', '.join(fix.files[:5])}{more}")
    return f"Fixed before: {'; '.join(steps)}.\n{fix.diff}".strip()
