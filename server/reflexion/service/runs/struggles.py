"""Counts the commands that each cause cost an agent."""

from collections.abc import Sequence

from reflexion.terminal.commands.jobs import causes_of_the_work, steps_of
from reflexion.text.causes import Cause, causes_of
from reflexion_store import Store
from reflexion_store.records import Failure, Struggle

LONGEST_PAUSE = 30
"""In commands. An agent that took more before it tried again was doing other work."""


def note_commands(store: Store, count: int, *, occasion: str, agent: str) -> None:
    store.struggles.count_commands(count, occasion=occasion, agent=agent, up_to=LONGEST_PAUSE)


def note_failed(
    store: Store, failure: Failure, *, occasion: str, agent: str = ""
) -> Struggle | None:
    """It goes on with the agent's struggle with one of its causes, or begins one and returns it."""
    causes = causes_of_the_work(steps_of(failure.command or ""), causes_of(failure.error))
    struggles = _open(store, failure.project, causes, occasion=occasion, agent=agent)
    if going := next(iter(struggles), None):
        if going.idle <= LONGEST_PAUSE:
            if going.failure_id != failure.id:
                store.struggles.add(_left_behind(going))
            spent = _spent(going) + 1
            store.struggles.update(going, commands=spent, idle=0, failure_id=failure.id)
            return None
        store.struggles.update(going, is_open=False)
    begun = Struggle(
        project=failure.project,
        agent=agent,
        occasion=occasion,
        cause=causes[0].key,
        failure_id=failure.id,
    )
    first = causes[0].is_shared and store.struggles.first_with(begun.cause, before=begun)
    repeated = failure.repeated or bool(first and first.occasion != occasion)
    store.struggles.add(begun := begun.model_copy(update={"repeated": repeated}))
    return begun


def note_passed(
    store: Store, project: str, causes: Sequence[Cause], *, occasion: str, agent: str = ""
) -> list[Struggle]:
    """Returns the struggles that this ends."""
    ended = _open(store, project, causes, occasion=occasion, agent=agent)
    for episode in store.episodes.among(e.id for e in ended if e.idle <= LONGEST_PAUSE):
        store.episodes.update(episode, passed=True)
    return [
        store.struggles.update(e, is_open=False, passed=True, commands=_spent(e)) for e in ended
    ]


def _open(
    store: Store, project: str, causes: Sequence[Cause], *, occasion: str, agent: str
) -> list[Struggle]:
    going = store.struggles.open_with(project, occasion, [cause.key for cause in causes])
    return [each for each in going if each.agent == agent]


def _left_behind(going: Struggle) -> Struggle:
    """It costs nothing, and ties the earlier failure to the cause, whose fix ends its wait too."""
    shared = {"project", "agent", "occasion", "cause", "failure_id", "inquiry"}
    same = going.model_dump(include=shared)
    return Struggle(**same, commands=0, is_open=False)


def _spent(struggle: Struggle) -> int:
    """Before the command at hand."""
    return struggle.commands + (struggle.idle - 1 if 0 < struggle.idle <= LONGEST_PAUSE else 0)
