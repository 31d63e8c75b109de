"""Whether a command looks, checks or changes, by its text. This informs; it guards nothing."""

from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import Part, call_of, calls_of, split

SEQUENCE = (";", "\n")


def only_looks(command: str) -> bool:
    """Whether every part prints, searches or lists. Such a command is no check."""
    return all(
        programs.looks(call) and not call.writes_file and not programs.declares_failure(call)
        for call in calls_of(command)
    )


def can_change(command: str) -> bool:
    """Whether it could have fixed something. A program that is not known could have."""
    checked = False
    for call in calls_of(command):
        # Saving a check's output, with `> log` or `| tee log`, is not a change.
        saves_check = checked and programs.filters(call)
        checked = saves_check or programs.checks(call)
        if not checked and (call.writes_file or not programs.looks(call)):
            return True
    return False


def check_of(command: str) -> str:
    """The command without what only presents its output, so that reruns compare equal."""
    parts = split(command)
    if any(part.document for part in parts) or only_looks(command):
        return command.strip()
    while len(parts) > 1 and _presents(parts[-1]):
        parts.pop()
    return " ".join(word for part in parts for word in _words(part))


def _presents(part: Part) -> bool:
    """Whether a part at the end leaves the verdict alone: `| tail`, `; echo $?`, `|| true`."""
    call = call_of(part)
    if not part.words:
        return part.operator in SEQUENCE
    if part.piped:
        # `server | grep -q ready` is another check than `server`.
        return programs.shows_text(call) and not programs.asserts(call)
    return not call.writes_file and call.program in ("echo", "true", "cat", "tail", "head")


def _words(part: Part) -> list[str]:
    operator = ";" if part.operator in SEQUENCE else part.operator
    is_content = programs.looks(call_of(part))
    redirects = [
        arrow + target
        for arrow, target in part.redirects
        if "<" in arrow or (is_content and part.words and part.files_written)
    ]
    return [word for word in (operator, *part.words, *redirects) if word]
