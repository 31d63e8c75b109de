"""`terminal detect`: the shells that really run here."""

import shlex

from reflexion import terminal
from reflexion.service.messages import Result
from reflexion_store import ReflexionError
from reflexion_store.records import Model


class ShellView(Model):
    name: str
    path: str
    version: str


class Shells(Result):
    default: str
    shells: list[ShellView]


def detect_shells() -> Shells:
    try:
        default = terminal.find_shell()
    except terminal.TerminalError as error:
        raise ReflexionError(str(error)) from error
    working, notes = [], []
    others = [shell for shell in terminal.available_shells() if shell.name != default.name]
    for shell in (default, *others):
        try:
            version = terminal.shell_version(shell)
            working.append(ShellView(name=shell.name, path=str(shell.path), version=version))
        except terminal.TerminalError as error:
            notes.append(str(error))
    return Shells(default=str(default.path), shells=working, notes=notes)


def command_line(*words: str) -> str:
    """A program and its arguments, quoted for the default shell."""
    if terminal.find_shell().name in ("pwsh", "powershell"):
        return "& " + " ".join("'" + word.replace("'", "''") + "'" for word in words)
    return shlex.join(words)
