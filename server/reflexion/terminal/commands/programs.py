"""What a single program does, by the lists in programs.toml."""

from reflexion.terminal.commands.calls import Call
from reflexion.terminal.commands.table import PROGRAMS


def does(role: str, call: Call) -> bool:
    """Whether a row of the list with this name matches the call."""
    return PROGRAMS.has(role, call.line)


def looks(call: Call) -> bool:
    is_listed = does("looks", call) or shows_text(call)
    return not call.program or (is_listed and not does("writes", call))


def shows_text(call: Call) -> bool:
    return does("shows", call)


def checks(call: Call) -> bool:
    """Whether it is a known test runner or linter, and is not asked to repair anything."""
    return does("checks", call) and not does("repairs", call)


def filters(call: Call) -> bool:
    """Whether it only shows some of what is piped to it, as `| tail` does."""
    return call.piped and shows_text(call)


def builds(call: Call) -> bool:
    return does("builds", call) and can_report(call) and not does("describes", call)


def installs(call: Call) -> bool:
    return does("installs", call)


def formats(call: Call) -> bool:
    """Whether it is a formatter, or a linter that is asked to repair."""
    return does("formats", call) or does("repairs", call)


def prepares(call: Call) -> bool:
    """Whether it is known to ready the project for another job."""
    roles = ("installs", "generates", "fetches", "makes", "starts", "preludes")
    return builds(call) or formats(call) or any(does(role, call) for role in roles)


def can_report(call: Call) -> bool:
    """Whether results in its output could be its own."""
    return not (looks(call) or does("chores", call) or does("lists", call))


def answers(call: Call) -> bool:
    return does("answers", call)


def asserts(call: Call) -> bool:
    return does("asserts", call)


def declares_failure(call: Call) -> bool:
    return does("fails", call)
