"""Brings a rule up before the act: an agent's first matching call is refused once, with the rule.

This reminds, and guards nothing. The same call goes through the next time.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta

from reflexion.service.advice import ledger
from reflexion.service.advice.ledger import Message
from reflexion.service.base.agent import Agent
from reflexion.service.base.workspace import Project
from reflexion.service.lessons.accepted import Accepted
from reflexion.service.lessons.files import FileLesson, files_of
from reflexion.service.lessons.lesson import Lesson
from reflexion.service.lessons.triggers import is_triggered
from reflexion.terminal.commands.acts import Act
from reflexion_store import Store
from reflexion_store.records import Memo, MemoKind, Moment, now

MOST_HOLDS = 5
UNTOLD_BATCH, LONGEST_BATCH = timedelta(seconds=2), timedelta(minutes=5)
"""How long a hold lasts if its client never says that the batch has ended, and if it should."""

_SPARE_A_HOLD = (Moment.BEFORE, Moment.ACT, Moment.WRITING)
"""A rule that the agent heard at an act, or wrote itself, holds none of its calls."""


def rules_before(store: Store, project: Project, acts: Sequence[Act]) -> list[Lesson]:
    """The person's rules, and then the repository's, that name one of these acts."""
    own, files = (project.name, *project.naming().strays), files_of(project)
    records = (
        each
        for each in store.lessons.with_triggers(own)
        if is_triggered(each.before, acts, project.root)
    )
    stored = (Accepted.of(each, store, project) for each in records)
    matching = (e for e in files.with_triggers() if is_triggered(e.before, acts, project.root))
    return [
        *(each for each in stored if not each.withheld and not _is_shared(each, project)),
        *(FileLesson.of(each, project.name) for each in matching),
    ]


def _is_shared(rule: Lesson, project: Project) -> bool:
    return bool((file := files_of(project).in_place_of(rule)) and file.before)


def decide(
    store: Store,
    project: Project,
    agent: Agent,
    rules: Sequence[Lesson],
    lasts: timedelta | None,
    tell: Callable[[Message], bool],
) -> None:
    """Hold the call, add the rules as context, or do nothing. `lasts` is None if it cannot be held.

    A hold is committed before it is told, since one that was not noted would never lift.
    """
    with store.transaction():
        showings = store.showings.all(occasion=agent.occasion, agent=agent.name)
        showings = [each for each in showings if each.moment in _SPARE_A_HOLD]
        holds = sum(each.moment is Moment.BEFORE and each.characters > 0 for each in showings)
        may_hold = lasts is not None and holds < MOST_HOLDS
        moment = Moment.BEFORE if may_hold else Moment.ACT
        message = ledger.tell(rules, moment, {each.key for each in showings})
        if not message.text:
            # The calls that were sent along with a held one were made without the rule too.
            waiting = {each.value for each in _holds(store, agent, lasts)} if lasts else set()
            message, written = ledger.tell([e for e in rules if e.id in waiting], Moment.BEFORE), []
        else:
            written = ledger.write(store, project, agent, message)
            about = {"project": project.name, "conversation": agent.conversation}
            about |= {"kind": MemoKind.HELD, "subject": agent.name}
            ids = [each.lesson.id for each in message.told] * may_hold
            store.memos.add(*(Memo.model_validate(about | {"value": each}) for each in ids))
    if message.text and not tell(message):
        store.showings.delete(written)


def lift(store: Store, agent: Agent) -> None:
    """The agent has read the answers to its calls."""
    if holds := _holds(store, agent, None):
        store.memos.delete(each.id for each in holds)


def _holds(store: Store, agent: Agent, lasts: timedelta | None) -> list[Memo]:
    about = {"conversation": agent.conversation, "kind": MemoKind.HELD, "subject": agent.name}
    return store.memos.all(since=now() - lasts if lasts else None, **about)
