"""How the person's rules have fared."""

from datetime import datetime

from pydantic import Field

from reflexion_store import Store
from reflexion_store.records import AcceptedLesson, Model

MOST_SAID_AGAIN = 10


class RuleCounts(Model):
    kept: int = Field(description="The rules that a person said or pinned, and that still hold.")
    held: int = Field(description="Calls that were held so that the agent read a rule first.")
    said_again: int = Field(description="How often a person had to say a kept rule again.")


class RuleSaidAgain(Model):
    id: str
    text: str
    said_again: int
    before: list[str]


def count_rules(store: Store, scope: str | None, since: datetime | None) -> RuleCounts:
    rules = _rules(store, scope, since)
    return RuleCounts(
        kept=sum(not since or each.created_at >= since for each in rules),
        held=store.showings.holds(scope, since),
        said_again=sum(each.said_again for each in rules),
    )


def said_again(store: Store, scope: str | None, since: datetime | None) -> list[AcceptedLesson]:
    """The most repeated first."""
    rules = sorted(_rules(store, scope, since), key=lambda each: -each.said_again)
    return [each for each in rules[:MOST_SAID_AGAIN] if each.said_again]


def _rules(store: Store, scope: str | None, since: datetime | None) -> list[AcceptedLesson]:
    """Those that were kept or said in the span. A pin of a reflection or a fix is no rule."""
    return [
        each
        for each in store.lessons.all(project=scope, retired=False)
        if (each.said or each.before or each.source_id == "")
        and (not since or (each.said_at or each.created_at) >= since)
    ]
