"""Brings a rule up before the act: an agent's first matching call is refused once, with the rule.

This reminds, and guards nothing. The same call goes through the next time.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from reflexion.service.advice import ledger
from reflexion.service.advice.ledger import Message
from reflexion.service.base.agent import Agent
from reflexion.service.base.workspace import Project
from reflexion.service.lessons.accepted import Accepted
from reflexion.service.lessons.files import FileLesson, files_of
from reflexion.service.lessons.lesson import Lesson
from reflexion.service.lessons.triggers import covered, is_triggered
from reflexion.terminal.commands.acts import Act
from reflexion_store import Store
from reflexion_store.records import Memo, MemoKind, Moment, now

MOST_HOLDS, NAME_CHARS = 5, 120
UNTOLD_BATCH, LONGEST_BATCH = timedelta(seconds=2), timedelta(minutes=5)
"""How long a hold lasts if its client never says that the batch has ended, and if it should."""

_SPARE_A_HOLD = (Moment.BEFORE, Moment.ACT, Moment.WRITING)
"""A rule that the agent heard at an act, or wrote itself, holds none of its calls."""
_REACHES = "This call would change {}."
_COMMITS = "This commit includes {}. Check that against the rule, and put it right if need be."


class Due(NamedTuple):
    rule: Lesson
    why: str = ""
    """The files that it covers, where the call does not name them."""


def rules_before(store: Store, project: Project, acts: Sequence[Act]) -> list[Due]:
    """The person's rules, and then the repository's, that one of these acts comes under."""
    due = list[Due]()
    for record in store.lessons.with_triggers((project.name, *project.naming().strays)):
        if (why := _why(record.before, acts, project.root)) is not None:
            rule = Accepted.of(record, store, project)
            due += [] if rule.withheld or _is_shared(rule, project) else [Due(rule, why)]
    for file in files_of(project).with_triggers():
        if (why := _why(file.before, acts, project.root)) is not None:
            due.append(Due(FileLesson.of(file, project.name), why))
    return due


def _why(triggers: Sequence[str], acts: Sequence[Act], root: Path | None) -> str | None:
    """None if no act comes under them. A commit is the net under scripts and formatters."""
    if is_triggered(triggers, acts, root):
        return ""
    for act in acts:
        if files := covered(triggers, act, root):
            first = files[0].relative_to(root) if root in files[0].parents and root else files[0]
            # A file's name could say anything, and it stands outside the quoted rule.
            name = re.sub(r"[^\w./@+-]", "?", first.as_posix())[-NAME_CHARS:]
            more = f" and {len(files) - 1:,} more" * (len(files) > 1)
            return (_COMMITS if act.call else _REACHES).format(f"`{name}`{more}")
    return None


def _is_shared(rule: Lesson, project: Project) -> bool:
    return bool((file := files_of(project).in_place_of(rule)) and file.before)


def decide(
    store: Store,
    project: Project,
    agent: Agent,
    due: Sequence[Due],
    lasts: timedelta | None,
    tell: Callable[[Message], bool],
) -> None:
    """Hold the call, add the rules as context, or do nothing. `lasts` is None if it cannot be held.

    A hold is committed before it is told, since one that was not noted would never lift.
    """
    rules = [each.rule for each in due]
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
            told = [each.lesson for each in message.told]
            whys = dict.fromkeys(e.why for e in due if e.why and e.rule in told)
            message = replace(message, text="\n".join([message.text, *whys]))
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
