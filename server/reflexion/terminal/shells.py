"""Find a shell, and spell a command the way it wants one."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = {
    "bash": ("bash",),
    "zsh": ("zsh",),
    "fish": ("fish",),
    "powershell": ("pwsh", "powershell"),
    "sh": ("sh", "dash", "ash"),
}
USUAL = {"win32": "powershell", "darwin": "zsh"}
VERSION_COMMANDS = {
    "bash": "echo $BASH_VERSION",
    "zsh": "echo $ZSH_VERSION",
    "fish": "echo $version",
    "powershell": "$PSVersionTable.PSVersion.ToString()",
    "sh": "echo POSIX",
}

# Left alone, PowerShell writes in the console's code page and turns every exit code into 0 or 1.
POWERSHELL_BEFORE = "[Console]::OutputEncoding = [Text.UTF8Encoding]::new()\n"
POWERSHELL_AFTER = "\nif (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE } else { exit 1 } }"


class TerminalError(Exception):
    """A command could not be started. A command that starts and then fails is data instead."""


@dataclass(frozen=True, slots=True)
class Shell:
    """An installed shell. Its name is bash, zsh, fish, powershell or sh."""

    name: str
    path: str

    def argv(self, command: str) -> list[str]:
        if self.name == "powershell":
            script = POWERSHELL_BEFORE + command + POWERSHELL_AFTER
            return [self.path, "-NoProfile", "-NonInteractive", "-Command", script]
        return [self.path, "-c", command]


def find_shell(requested: str | None = None) -> Shell:
    """The shell with this name or path; else $SHELL if supported, else the platform's usual."""
    if requested:
        if shell := _locate(requested):
            return shell
        problem = "was not found" if _name_of(requested) else "is not supported"
        raise TerminalError(f"The shell {requested!r} {problem}. {_advice()}")
    for candidate in (os.environ.get("SHELL", ""), USUAL.get(sys.platform, "bash"), *PROGRAMS):
        if shell := _locate(candidate):
            return shell
    raise TerminalError(f"No shell was found. {_advice()}")


def available_shells() -> list[Shell]:
    """Every supported shell on PATH."""
    return [shell for name in PROGRAMS if (shell := _locate(name))]


def shell_version(shell: Shell) -> str:
    """The version that the shell reports, which also proves that it runs commands."""
    try:
        answer = subprocess.run(
            shell.argv(VERSION_COMMANDS[shell.name]),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
            check=True,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.SubprocessError) as error:
        raise TerminalError(f"The shell {shell.path} does not run: {error} {_advice()}") from error
    # Start-up files may print too, so the answer is the last line.
    if version := re.match(r"\d[\d.]*|POSIX", answer.strip().rpartition("\n")[2]):
        return version[0]
    raise TerminalError(f"{shell.path} does not answer as {shell.name} would. {_advice()}")


def _name_of(program: str) -> str | None:
    stem = re.split(r"[-.]", Path(program).name.lower())[0]  # bash-5.2, pwsh.exe
    return next((name for name, programs in PROGRAMS.items() if stem in programs), None)


def _locate(wanted: str) -> Shell | None:
    if name := _name_of(wanted):
        for program in PROGRAMS.get(wanted.lower(), (os.path.expanduser(wanted),)):  # noqa: PTH111
            if path := shutil.which(program):
                return Shell(name, str(Path(path).absolute()))
    return None


def _advice() -> str:
    if installed := [shell.name for shell in available_shells()]:
        return f"Use one of these: {', '.join(installed)}."
    return "Install bash, zsh, fish or PowerShell, and put it on PATH."
