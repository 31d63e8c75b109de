"""Whether a run failed, which its exit code alone does not say."""

from collections.abc import Iterable

from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import Call, calls_of
from reflexion.terminal.signals.formats import Signal, SignalType

BROKEN_PIPE = 141


def is_failure(command: str, exit_code: int | None, signals: Iterable[Signal]) -> bool:
    """Failed tests are a failure even behind a pipe. An exit code that is an answer is not."""
    problems = {signal.type for signal in signals if signal.is_problem}
    if problems == {SignalType.LINT_ERROR} and exit_code == 0:
        # A linter may let its findings pass; but after `| head`, the 0 is not the linter's.
        return any(map(programs.looks, calls_of(command)[-1:]))
    return bool(problems) or (bool(exit_code) and not _is_answer(calls_of(command), exit_code))


def _is_answer(calls: list[Call], exit_code: int | None) -> bool:
    if exit_code == BROKEN_PIPE:
        return any(call.piped and call.program == "head" for call in calls)
    if exit_code != 1:
        return False
    # Any link of a final `a && b` may have given the code, so none of them may be real work.
    answered = False
    for call in reversed(calls):
        if programs.declares_failure(call) or not (programs.looks(call) or programs.answers(call)):
            return False
        answered |= programs.answers(call)
        if call.operator != "&&":
            break
    return answered
