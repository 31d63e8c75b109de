"""Writes each struggle's episode: what the agent ran, edited and said, from failure to pass."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from reflexion.service.base.arguments import Intake, without_own_output
from reflexion.service.runs.command import Command, Remark
from reflexion.terminal.worktree.diff import ChangedLine, short_diff
from reflexion.text.causes import Cause
from reflexion.text.errors import focus
from reflexion.text.regex import regex
from reflexion.text.shorten import clip
from reflexion_store import Store
from reflexion_store.records import Act, ActKind, Episode, Struggle

EPISODE_CHARS = 2500
LINE_CHARS, ERROR_CHARS, LATER_ERROR_CHARS, DIFF_CHARS, REMARK_CHARS = 300, 450, 150, 800, 280
FIRST_REMARKS = 3
SHORTEST_REMARK = 50
"""A shorter one, such as "Let me run the tests", only announces a command."""

_CODE_BLOCK = regex(r"(?s)```.*?(?:```|\Z)")
"""It may quote a file whose contents are not to be kept."""


def begin_episode(store: Store, struggle: Struggle, act: Act) -> None:
    same = struggle.model_dump(include={"id", "project", "occasion", "cause", "failure_id"})
    store.episodes.add(Episode(**same, steps=[act]))


def act_of(command: Command, root: Path | None, causes: Sequence[Cause], failure_id: str) -> Act:
    """`causes` are those of the command, if it failed."""
    line = clip(command.intake.clean(command.placed(root)).strip(), LINE_CHARS)
    if not failure_id:
        return Act(kind=ActKind.RAN, text=line, at=command.ended_at)
    stated = "\n".join([*(each.scene for each in causes), focus(command.error)]).splitlines()
    error = clip("\n".join(dict.fromkeys(filter(None, map(str.strip, stated)))), ERROR_CHARS)
    return Act(
        kind=ActKind.FAILED, text=line, error=error, failure_id=failure_id, at=command.ended_at
    )


def edit_before(act: Act, lines: Sequence[ChangedLine]) -> list[Act]:
    diff = short_diff(lines, DIFF_CHARS)
    return [Act(kind=ActKind.EDITED, text=diff, at=act.at)] if diff else []


def remarks_of(remarks: Iterable[Remark], intake: Intake) -> list[Act]:
    cleaned = ((at, intake.clean(without_own_output(text))) for at, text in remarks)
    prose = ((at, " ".join(_CODE_BLOCK.sub("", text).split())) for at, text in cleaned)
    return [
        Act(kind=ActKind.SAID, text=clip(text, REMARK_CHARS), at=at)
        for at, text in prose
        if len(text) >= SHORTEST_REMARK
    ]


def extend(store: Store, episode: Episode, acts: Sequence[Act]) -> Episode:
    """Add the acts that came after its failure, in their order of time."""
    known = episode.steps
    new = [_later(e, known) for e in acts if e.at >= known[0].at and e not in known]
    steps = _fitted(sorted([*known, *new], key=lambda each: each.at))
    return episode if steps == known else store.episodes.update(episode, steps=steps)


def _later(act: Act, known: Sequence[Act]) -> Act:
    """Of a later error, only what is new is kept."""
    told = {line for each in known for line in each.error.splitlines()}
    news = "\n".join(line for line in act.error.splitlines() if line not in told)
    return act.model_copy(update={"error": clip(news, LATER_ERROR_CHARS)})


def _fitted(steps: list[Act]) -> list[Act]:
    """The failure and the last step always stay. Of the rest, the least telling go first."""
    while len(steps) > 2 and sum(len(e.text) + len(e.error) for e in steps) > EPISODE_CHARS:
        worths = {number: _worth(steps, number) for number in range(1, len(steps) - 1)}
        least = [number for number, worth in worths.items() if worth == min(worths.values())]
        del steps[least[len(least) // 2]]
    return steps


def _worth(steps: Sequence[Act], number: int) -> int:
    """The first remarks often name the cause, and the last edit or commands are often the cure."""
    kind = steps[number].kind
    earlier = sum(each.kind is kind for each in steps[:number])
    later = sum(each.kind is kind for each in steps[number + 1 :])
    match kind:
        case ActKind.SAID:
            return 3 if earlier < FIRST_REMARKS else 0
        case ActKind.EDITED:
            return 2 if later else 4
        case ActKind.RAN:
            return 3 if not earlier or later < 2 else 1
    return 2 if earlier < 3 else 1
