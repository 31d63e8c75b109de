"""A command as every door hands it in: who ran it, where, when, and how it ended."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, Protocol

from reflexion.service.base.agent import Agent
from reflexion.service.base.arguments import Intake, without_own_output
from reflexion.service.base.workspace import Project, Workspace
from reflexion.terminal.commands import check_of
from reflexion.terminal.commands.calls import unquote
from reflexion.terminal.commands.jobs import Step, steps_of
from reflexion.terminal.commands.private import files_printed, private_passages
from reflexion.terminal.outcome import Ending
from reflexion.terminal.weakening import Tally
from reflexion.terminal.worktree import Changes
from reflexion.terminal.worktree.privacy import Privacy, is_secret_at
from reflexion.text.regex import regex
from reflexion_store.records import Task, new_id

_LEADING_CD = regex(r"""\s*+cd ++("[^"$`]++"|'[^']++'|(?:\\.|[^\s;&|$`"'()])++) *+(?:&&|;|\n)""")
_UNREADABLE_FILE = regex(
    r"(?m)^(?:cat|head|tail|grep|sed): .{1,300}: (?:No such file or directory|Permission denied)$"
)


class Tree(Protocol):
    """What knows of the files that a command ran among. `terminal` reads them as they are now."""

    def snapshot(self, folder: Path, *, redact: Callable[[str], str]) -> str: ...

    def changes(
        self,
        snapshot: str,
        *,
        redact: Callable[[str], str],
        until: float | None = None,
        about: str = "",
    ) -> Changes | None: ...


class KnownEdits(NamedTuple):
    """Stands for a working tree that cannot be read. None is for edits that are not known."""

    edits: Changes | None

    def snapshot(self, folder: Path, **_: object) -> str:
        return ""

    def changes(self, snapshot: str, **_: object) -> Changes | None:
        return self.edits


class Remark(NamedTuple):
    """Something that an agent said between its tool calls."""

    at: datetime
    text: str


@dataclass(frozen=True, kw_only=True)
class Command:
    line: str
    folder: Path
    output: str
    outcome: Ending
    ended_at: datetime
    duration_ms: int
    tree: Tree
    is_overheard: bool = False
    """An agent ran it by itself, so its run is kept only if it is evidence."""
    in_background: bool = False
    """Its agent went on working while it ran."""
    is_unsandboxed: bool = False
    """Its client was told to run it outside the sandbox."""
    looks_before: int = 0
    """The commands since its agent's last that only looked, and were not handed in."""
    remarks: Sequence[Remark] = ()
    """What its agent said since the last command that was handed in, if a log tells."""
    id: str = field(default_factory=lambda: new_id("x"))
    """That of its run."""
    privacy: Privacy = field(default_factory=Privacy, compare=False)

    @cached_property
    def intake(self) -> Intake:
        private = private_passages(self.line, partial(self.privacy.is_private, self.folder))
        return Intake(self.line, self.output if self.outcome.failed else None, private=private)

    @cached_property
    def check(self) -> str:
        """Its line, redacted and without what only presents its output."""
        return self.intake.keep("command", check_of(self.line))

    @cached_property
    def storable_output(self) -> str:
        """A secret file's lines cannot be told from the rest, so all that it was printed with goes.

        Logs are printed often, and git ignores them, so here only a file's name counts.
        """
        if any(is_secret_at(self.folder, each) for each in files_printed(self.line)):
            return "\n".join(_UNREADABLE_FILE.findall(self.output))
        return self.output

    @cached_property
    def error(self) -> str:
        """What it failed with, as that is stored."""
        output = without_own_output(self.storable_output).strip()
        if self.outcome.timed_out:
            output = f"{output}\nError: the command timed out: {self.check[:200]}"
        return (
            self.intake.keep("error", output) or f"Exit code {self.outcome.exit_code or 'unknown'}"
        )

    @cached_property
    def tally(self) -> Tally:
        return Tally(self.outcome.signals, self.output)

    @property
    def began_at(self) -> datetime:
        return self.ended_at - timedelta(milliseconds=self.duration_ms)

    def steps(self, root: Path | None) -> Sequence[Step]:
        """Redacted, and from the project's root."""
        return steps_at(self.intake.clean(self.line), self.folder, root)

    def placed(self, root: Path | None) -> str:
        """Its line as it would be typed at the project's root."""
        return placed(self.line, self.folder, root)


def placed(line: str, folder: Path, root: Path | None) -> str:
    if folder == root:
        return line
    is_within = root is None or folder.is_relative_to(root)
    way = folder.relative_to(root or folder) if is_within else folder
    return f"cd {shlex.quote(way.as_posix())} && {line}" if way.parts else line


def steps_at(line: str, folder: Path, root: Path | None) -> Sequence[Step]:
    """The steps of a line that ran in a folder, with their folders from the project's root."""
    steps = steps_of(placed(line, folder, root))
    return [
        each._replace(folder=Path(each.folder).relative_to(root).as_posix())
        if root and Path(each.folder).is_relative_to(root)
        else each
        for each in steps
    ]


def agent_of(task: Task) -> Agent:
    return Agent(role=task.role, conversation=task.conversation, task_id=task.id)


def agent_for(
    workspace: Workspace, project: Project, role: str | None, task_id: str | None = None
) -> Agent:
    """The caller, or the agent of the task that it names, unless it works in another role."""
    task = workspace.store.tasks.newest(id=task_id, project=project.name) if task_id else None
    if task and role in (None, task.role):
        return agent_of(task)
    return Agent(role=workspace.role(role), conversation=workspace.conversation, task_id=task_id)


def located(line: str, folder: Path, *, has_moved: bool = False) -> tuple[str, Path]:
    """`cd api && pytest` as `pytest` in `api`, so that its reruns compare equal.

    `has_moved` is for a shell that stays where a command left it, and reports that folder.
    """
    cd = _LEADING_CD.match(line)
    if not cd or not (rest := line[cd.end() :].strip()):
        return line, folder
    try:
        step = Path(unquote(cd[1])).expanduser()
        there = (folder / step).resolve()
        exists = there.is_dir()
    except (OSError, RuntimeError):
        return line, folder
    arrived = not exists or ".." in step.parts or folder.parts[-len(step.parts) :] == step.parts
    if has_moved and arrived and not step.is_absolute():
        return rest, folder
    is_past = step.is_absolute() and not folder.is_dir()  # A log can outlive its folders.
    return (rest, there) if exists or is_past else (line, folder)
