"""Commands that ask a question, and whose exit code or error is only the answer "no"."""

import re

from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import Call
from reflexion.text.regex import regex

XARGS_SAW_A_FAILURE, BROKEN_PIPE, CHECKS_ARE_PENDING = 123, 141, 8
PROBES = ("ls", "ll", "dir", "stat", "get-childitem", "gci", "get-item")
"""These are how an agent asks whether a file is there."""

_ABSENT = regex(
    rf"(?is)(?:\S*/)?(?:{'|'.join(PROBES)}) ?: .*(?:No such file or directory|Cannot find path .*)"
)
_NO_MATCH = regex(r"\S++ no matches found: (.++)")
_SHELL_SAYS = regex(r"(?:[\w/]*sh|\(eval\)):")
_READS_A_SETTING = regex(r"git(?: -C \S++)? config(?: --\S++)*+ \S++")
_SILENCED = regex(r"[2&]> ?(?:/dev/null|\$null|nul\b)|> ?/dev/null 2>&1")
_FAILED_CHECK = regex(r"(?m)\tfail\t|^X ")


def is_answer(calls: list[Call], exit_code: int | None) -> bool:
    """Whether the exit code only means "no", as when a search finds nothing."""
    if exit_code == BROKEN_PIPE:
        return any(call.piped and call.program == "head" for call in calls)
    if exit_code not in (1, XARGS_SAW_A_FAILURE):
        return False
    chain = _last_chain(calls)
    return _only_ask(chain) and any(
        programs.answers(call) and (exit_code == 1 or "xargs" in call.wrappers) for call in chain
    )


def is_probe(command: str, calls: list[Call], output: str, exit_code: int | None) -> bool:
    """Whether its exit code came of looking for what is not there, or not ready yet."""
    if not calls or exit_code not in (1, 2, CHECKS_ARE_PENDING):
        return False
    chain = _last_chain(calls)
    if any(call.line.startswith("gh pr checks") for call in chain):
        is_waiting = exit_code == CHECKS_ARE_PENDING or "no checks reported" in output
        return is_waiting and not _FAILED_CHECK.search(output)
    rest = without_absences(calls, output)
    if rest != output and calls[-1].program in PROBES:
        return True
    complaints = (*(f"{call.program}: " for call in chain), "error: ")
    if any(line.startswith(complaints) or _SHELL_SAYS.match(line) for line in rest.splitlines()):
        return False
    is_quiet = rest != output or bool(_SILENCED.search(command))
    return bool(_READS_A_SETTING.fullmatch(calls[-1].line)) or (is_quiet and _only_ask(chain))


def expects_to_fail(command: str, call: Call, fallback: str) -> bool:
    """Whether in `CALL || echo FALLBACK`, the fallback is one of two answers."""
    if programs.checks(call) or programs.builds(call) or re.search(r"(?i)fail|error", fallback):
        return False
    return programs.looks(call) or bool(_SILENCED.search(command))


def without_absences(calls: list[Call], output: str) -> str:
    """The output without the lines in which a probe, or zsh, says that a file is not there."""
    asked = [word for call in calls if call.program in PROBES for word in ("", *call.arguments)]
    globs = tuple(word.rpartition("/")[2] for word in asked if "*" in word)

    def is_absence(line: str) -> bool:
        unmatched = _NO_MATCH.match(line)
        return unmatched[1].endswith(globs) if unmatched else bool(_ABSENT.fullmatch(line))

    lines = output.splitlines(keepends=True) if asked else [output]
    return "".join(line for line in lines if not (asked and is_absence(line.strip())))


def _last_chain(calls: list[Call]) -> list[Call]:
    """The links of a final `a && b`, of which any may have given the exit code."""
    first = max((at for at, call in enumerate(calls) if call.operator != "&&"), default=0)
    return calls[first:]


def _only_ask(calls: list[Call]) -> bool:
    return all(
        (programs.looks(call) or programs.answers(call)) and not programs.declares_failure(call)
        for call in calls
    )
