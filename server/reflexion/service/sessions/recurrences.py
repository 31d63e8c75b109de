"""The causes that came back in past conversations, and what meeting them again cost."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from pydantic import Field

from reflexion.service.memory.fixes import describe_fix, is_offered
from reflexion.service.runs.record import Recorded
from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion.text.shorten import clip
from reflexion.text.signature import is_generic
from reflexion_store import Store
from reflexion_store.records import Model

MOST_CAUSES = 5
LONGEST_STRUGGLE = 30
"""In commands. An agent that took more was doing other work as well."""


class Recurrence(Model):
    cause: str
    sessions: int = Field(description="How many met it.")
    commands: int = Field(description="Spent on it in all of them but the first.")
    fix: str | None = None
    fix_id: str | None = None


class ProjectFindings(Model):
    project: str
    sessions: int
    failures: int
    recurrences: list[Recurrence] = Field(description="Those that came back most.")


@dataclass(slots=True)
class _Tally:
    label: str
    family: str
    conversation: str
    sessions: int = 1
    commands: int = 0


@dataclass
class Recurrences:
    sessions: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    _causes: dict[str, dict[str, _Tally]] = field(default_factory=lambda: defaultdict(dict))
    _open: dict[str, tuple[_Tally, int]] = field(default_factory=dict)
    """For each failure of a cause that has come back, the number of its last command."""

    def begin(self) -> None:
        """The next conversation."""
        self._open.clear()

    def note(self, project: str, conversation: str, number: int, recorded: Recorded) -> None:
        """`number` counts the commands of the agent that ran this one."""
        if (ended := recorded.resolution) and ended.failure_id in self._open:
            self._spend(ended.failure_id, number)
        if not (failure := recorded.failure) or not _is_telling(
            cause := causes_of(failure.error)[0]
        ):
            return
        tally = self._causes[project].setdefault(
            cause.key, _Tally(_label(cause), cause.family, conversation)
        )
        tally.sessions += tally.conversation != conversation
        tally.conversation = conversation
        if tally.sessions > 1:
            for earlier in [key for key, (each, _) in self._open.items() if each is tally]:
                self._spend(earlier, number)
            tally.commands += 1
            self._open[failure.id] = tally, number

    def findings(self, store: Store) -> list[ProjectFindings]:
        """The projects with the most sessions first."""
        return [
            ProjectFindings(
                project=project,
                sessions=sessions,
                failures=self.failures[project],
                recurrences=self._of(store, project),
            )
            for project, sessions in self.sessions.most_common()
        ]

    def _spend(self, failure_id: str, number: int) -> None:
        tally, failed_at = self._open.pop(failure_id)
        if 0 < number - failed_at <= LONGEST_STRUGGLE:
            tally.commands += number - failed_at - 1

    def _of(self, store: Store, project: str) -> list[Recurrence]:
        again = [(key, each) for key, each in self._causes[project].items() if each.sessions > 1]
        again.sort(key=lambda pair: (-pair[1].sessions, -pair[1].commands))
        found = []
        for key, tally in again[:MOST_CAUSES]:
            akin = store.fixes.akin(project, [tally.family], key)
            fixes = [fix for fix in akin if fix.cause == key and is_offered(fix)]
            best = max(fixes, key=lambda fix: fix.worked - fix.failed, default=None)
            found.append(
                Recurrence(
                    cause=tally.label,
                    sessions=tally.sessions,
                    commands=tally.commands,
                    fix=best and clip(describe_fix(best), 300),
                    fix_id=best and best.id,
                )
            )
        return found


def _label(cause: Cause) -> str:
    """A signature says nothing to a person."""
    is_unnamed = cause.kind is CauseKind.SIGNATURE
    return clip(" ".join(cause.scene.split()), 80) if is_unnamed else cause.key


def _is_telling(cause: Cause) -> bool:
    return not (cause.is_vague or (cause.kind is CauseKind.SIGNATURE and is_generic(cause.name)))
