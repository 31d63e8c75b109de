"""What advice saved and cost, and the causes that agents spend most on."""

from pydantic import Field

from reflexion.service.lessons.fix_text import describe_fix
from reflexion.service.lessons.fixes import standing, withheld
from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion.text.shorten import clip
from reflexion_store import Store
from reflexion_store.database import Row
from reflexion_store.records import Model
from reflexion_store.tables.figures import Figures

MOST_CAUSES = 5
CANDIDATES = 100
"""Many of the costliest causes are too vague to be named."""


class Savings(Model):
    shown: int = Field(description="Failures that were given a lesson or a fix.")
    helped: int = Field(description="Those where the agent applied it, and got past the cause.")
    commands_saved: int = Field(description="An estimate, which can be negative.")
    briefings: int
    characters: int = Field(description="All the text that was added to agents' contexts.")


class CostlyCause(Model):
    cause: str
    project: str
    sessions: int = Field(description="How many conversations or tasks met it.")
    commands: int
    failure_id: str = Field(description="The latest.")
    fix: str | None = None
    fix_id: str | None = None
    lesson_id: str | None = None
    withheld: str | None = Field(None, description="Why the fix that was seen is not offered.")

    @property
    def why_no_fix(self) -> str:
        return f"Its fix is withheld: {self.withheld}." if self.withheld else "No fix was seen."


def costliest_causes(store: Store, figures: Figures, *, unfixed: bool = False) -> list[CostlyCause]:
    """Those that took most commands. With `unfixed`, only those with nothing to tell an agent."""
    return _named(store, figures.costliest_causes(CANDIDATES, unfixed=unfixed))


def recurring_causes(store: Store, project: str) -> list[CostlyCause]:
    """Those that came back most, with the commands spent on them after the first time."""
    return _named(store, store.figures(project).recurring_causes(CANDIDATES))


def _named(store: Store, rows: list[Row]) -> list[CostlyCause]:
    found: list[CostlyCause] = []
    for row in rows:
        if len(found) == MOST_CAUSES:
            break
        failure = store.failures.get(row["failure_id"])
        stated = causes_of(failure.error) if failure else ()
        cause = next((each for each in stated if each.key == row["cause"]), None)
        if not cause or not cause.is_shared:
            continue
        fixes = store.fixes.all(project=row["project"], cause=cause.key)
        best = max((e for e in fixes if not withheld(e, None)), key=standing, default=None)
        why_not = withheld(max(fixes, key=standing), None) if fixes and not best else None
        found.append(
            CostlyCause(
                cause=_label(cause),
                project=row["project"],
                sessions=row["occasions"],
                commands=row["commands"],
                failure_id=row["failure_id"],
                fix=best and describe_fix(best),
                withheld=why_not,
                fix_id=best and best.id,
                lesson_id=store.struggles.newest_lesson(row["project"], cause.key),
            )
        )
    return found


def _label(cause: Cause) -> str:
    """A signature says nothing to a person."""
    is_unnamed = cause.kind is CauseKind.SIGNATURE
    return clip(" ".join(cause.scene.split()), 80) if is_unnamed else cause.key
