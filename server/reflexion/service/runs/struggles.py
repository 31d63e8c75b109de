"""What each cause cost an agent, what it was told, and whether that helped."""

from collections.abc import Callable, Sequence

from reflexion.service.base.workspace import Project
from reflexion.service.lessons.files import files_of
from reflexion.text.causes import Cause, causes_of
from reflexion_store import Store
from reflexion_store.records import Addition, Failure, Struggle

LONGEST_PAUSE = 30
"""In commands. An agent that took more before it tried again was doing other work."""

Heeded = Callable[[Sequence[str]], bool]
"""Whether the agent did what the lessons and fixes with these ids say."""


def note_commands(store: Store, count: int, *, occasion: str, agent: str) -> None:
    store.struggles.count_commands(count, occasion=occasion, agent=agent, up_to=LONGEST_PAUSE)


def note_failed(store: Store, failure: Failure, *, occasion: str, agent: str = "") -> None:
    """It goes on with the agent's struggle with one of its causes, or begins one."""
    causes = causes_of(failure.error)
    struggles = _open(store, failure.project, causes, occasion=occasion, agent=agent)
    if going := next(iter(struggles), None):
        if going.idle <= LONGEST_PAUSE:
            if going.failure_id != failure.id:
                store.struggles.add(_left_behind(going))
            spent = _spent(going) + 1
            store.struggles.update(going, commands=spent, idle=0, failure_id=failure.id)
            return
        store.struggles.update(going, is_open=False)
    store.struggles.add(
        Struggle(
            project=failure.project,
            agent=agent,
            occasion=occasion,
            cause=causes[0].key,
            failure_id=failure.id,
            repeated=failure.repeated,
        )
    )


def note_advised(
    store: Store, failure: Failure, ids: Sequence[str], answered: Sequence[str], *, occasion: str
) -> None:
    """`ids` are of lessons and fixes, and `answered` the causes that those fixes were found for."""
    going = _open(store, failure.project, causes_of(failure.error), occasion=occasion)
    if not (struggle := min(going, key=lambda each: each.failure_id != failure.id, default=None)):
        return
    causes = dict.fromkeys([struggle.cause, *filter(None, answered)])
    firsts = (store.struggles.first_with(cause, before=struggle) for cause in causes)
    baseline = struggle.baseline
    if first := next(filter(None, firsts), None):
        # What it took with help is no measure of what it takes without.
        baseline = (first.helped and first.baseline) or first.commands
    store.struggles.update(
        struggle,
        shown=True,
        advice=list(dict.fromkeys([*struggle.advice, *ids])),
        baseline=baseline,
    )


def note_passed(
    store: Store,
    project: str,
    causes: Sequence[Cause],
    *,
    occasion: str,
    agent: str = "",
    heeded: Heeded | None = None,
) -> None:
    """Without `heeded`, the agent is taken to have done as it was advised."""
    for struggle in _open(store, project, causes, occasion=occasion, agent=agent):
        store.struggles.update(
            struggle,
            is_open=False,
            passed=True,
            commands=_spent(struggle),
            helped=struggle.shown and (not heeded or heeded(struggle.advice)),
        )


def note_added(store: Store, project: str, text: str, *, is_briefing: bool = False) -> None:
    if text:
        store.additions.add(
            Addition(project=project, is_briefing=is_briefing, characters=len(text))
        )


def texts_of(store: Store, project: Project, ids: Sequence[str]) -> list[str]:
    """Of the lessons among these ids. That of a lesson file is its path."""
    return [
        *(f"{each.lesson} {each.next_time_approach}" for each in store.reflections.among(ids)),
        *(each.text for each in store.lessons.among(ids)),
        *(each.text for each in files_of(project).lessons() if each.file in ids),
    ]


def _open(
    store: Store, project: str, causes: Sequence[Cause], *, occasion: str, agent: str | None = None
) -> list[Struggle]:
    keys = {cause.key for cause in causes}
    going = store.struggles.open_in(project, occasion)
    return [each for each in going if each.cause in keys and agent in (None, each.agent)]


def _left_behind(going: Struggle) -> Struggle:
    """It costs nothing, and ties the earlier failure to the cause, whose fix ends its wait too."""
    same = going.model_dump(include={"project", "agent", "occasion", "cause", "failure_id"})
    return Struggle(**same, commands=0, is_open=False)


def _spent(struggle: Struggle) -> int:
    """Before the command at hand."""
    return struggle.commands + (struggle.idle - 1 if 0 < struggle.idle <= LONGEST_PAUSE else 0)
