"""Past conversations, replayed from their logs as the hooks would have reported them.

Nothing is said or spooled, and git is asked only what it ignores. A batch is read, judged and
redacted with no lock held, and is then stored in one transaction with its bookmark, so a run can be
stopped at any moment.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from reflexion.service.base.agent import Agent
from reflexion.service.base.arguments import Intake
from reflexion.service.base.workspace import Project, Workspace, cancel_event
from reflexion.service.runs.command import Command, Remark
from reflexion.service.runs.fixes import note_change, note_delegation
from reflexion.service.runs.record import record
from reflexion.service.sessions import bookmarks, speech
from reflexion.service.sessions.clues import with_local_paths
from reflexion.service.sessions.conversation import join
from reflexion.service.sessions.events import (
    UNREADABLE,
    BackgroundEnded,
    BadLog,
    CommandEnded,
    FileEdited,
    Log,
    Logged,
    PersonSpoke,
    RepositorySeen,
    RequestOpened,
    SubagentStarted,
)
from reflexion.service.sessions.folders import Filing, Folders
from reflexion.service.sessions.journal import Journal
from reflexion.service.sessions.session import command_of, finished, in_its_folder
from reflexion.terminal.commands import only_looks
from reflexion.terminal.commands.jobs import culprit, is_only_prelude, steps_of
from reflexion.text.causes import causes_of
from reflexion_store import ReflexionError, Store
from reflexion_store.records import Bookmark, dated

BATCH = 64
"""Events in one transaction, which then holds the lock for some tens of milliseconds."""
FREE_SHARE = 0.5
"""After each, the lock is left free for this share of the time that it was held."""

SWITCHED_OFF = "in a project that is switched off"
BAD_SETTINGS = "in a project whose settings cannot be read"

_ODD_DATA = (OSError, ValueError, OverflowError, RuntimeError)
"""What comes of a folder that cannot be entered, a loop of links, or a date in the year 1."""


class Stated(NamedTuple):
    """A sentence of the person's that sounds like a standing rule. It is never stored."""

    at: datetime
    project: str
    text: str


@dataclass
class Run:
    """One run of `learn`, with what it has added so far."""

    workspace: Workspace
    store: Store
    since: datetime | None
    named: str | None
    """The project of all logs, if the user gave one."""
    folders: Folders = field(default_factory=Folders)
    added: Counter[str] = field(default_factory=Counter)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """Each cause with the name of its log."""
    sessions: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    """Both are by project."""
    stated: list[Stated] = field(default_factory=list)
    _projects: dict[tuple[Path, Path, Filing | None], Project | None] = field(default_factory=dict)
    _counted: set[str] = field(default_factory=set)
    _free_until: float = 0

    @cached_property
    def calls(self) -> bookmarks.Calls:
        return bookmarks.Calls(self.workspace.store)

    def read(self, log: Log) -> None:
        faults, replay = list[str](), None
        try:
            events: Iterable[Logged] = (
                each._replace(event=with_local_paths(each.event))
                for each in until_fault(log, faults)
                if not isinstance(each.event, RepositorySeen | RequestOpened)
            )
            if self.since:  # A file can be touched long after its last event.
                events = list(events)
                if not any(each.event.at >= self.since for each in events):
                    return
            for conversation, own in groupby(events, lambda each: each.conversation):
                if replay:
                    replay.commit()
                replay = _Replay(self, conversation)
                replay.follow(own)
            marks = [] if faults else [bookmarks.of_log(log)]
            if replay:
                replay.commit(marks)
            elif marks:
                self.store.bookmarks.put(*marks)
        except BadLog as fault:
            faults.append(str(fault))
        except _ODD_DATA:
            faults.append(UNREADABLE)
        self.skipped += ((cause, log.name) for cause in faults[-1:])

    def project(self, conversation: str, start: Path, folder: Path) -> Project | None:
        """The project of a folder in a conversation that began at `start`. None if it is off."""
        filing = None
        if not self.named:
            filing = self.folders.filing(folder, conversation=conversation)
            if not filing and folder.is_relative_to(start) and not folder.exists():
                filing = self.folders.filing(start, conversation=conversation)
        if (key := (start, folder, filing)) not in self._projects:
            try:
                self._projects[key] = self._project(start, folder, filing)
            except (ReflexionError, OSError):  # Its settings may be those that switch it off.
                if folder == start:
                    raise BadLog(BAD_SETTINGS) from None
                self._projects[key] = None
        return self._projects[key]

    def _project(self, start: Path, folder: Path, filing: Filing | None) -> Project | None:
        """The project that a hook would have chosen while the folder was still there."""
        if not (joined := join(self.workspace.at(start), Agent(role="", conversation=""), folder)):
            return None
        own = joined.project
        if not (meant := self.named or (filing and filing.project)):
            return own
        project = self.workspace.project(meant, hurried=True)
        if filing and own.name != own.local_name == str(filing.root):  # A merge has moved it.
            project = own
        root = filing.root if filing else own.root
        return replace(project, root=root) if project.settings.enabled else None

    def count_session(self, conversation: str, project: str) -> None:
        """Count a conversation once, though a client may give each subagent its own log."""
        self.added["sessions"] += conversation not in self._counted
        self.sessions[project] += f"{conversation} {project}" not in self._counted
        self._counted |= {conversation, f"{conversation} {project}"}

    @contextmanager
    def turn(self) -> Iterator[None]:
        """A transaction, after a pause in which a hook that polls the lock can get it."""
        if (cancelled := cancel_event()) and cancelled.is_set():
            raise KeyboardInterrupt
        time.sleep(max(0, self._free_until - time.monotonic()))
        with self.store.transaction():
            began = time.monotonic()
            yield
        self._free_until = time.monotonic() + FREE_SHARE * (time.monotonic() - began)


def until_fault(log: Log, faults: list[str]) -> Iterator[Logged]:
    try:
        yield from log.read()
    except BadLog as fault:
        faults.append(str(fault))
    except _ODD_DATA:
        faults.append(UNREADABLE)


class _Replay:
    """One conversation. Of events that are not new, only the edits and the tasks are followed."""

    def __init__(self, run: Run, conversation: str) -> None:
        self._run, self._store, self._conversation = run, run.store, conversation
        self._cursor = bookmarks.Cursor(run.workspace.store, conversation)
        self._journal = Journal()
        self._original = conversation
        """If it began with a copy of another, it goes on as that one."""
        self._calls: list[str] = []
        self._tasks: dict[str, CommandEnded] = {}
        self._looks: Counter[str] = Counter()
        self._remarks: dict[str, list[Remark]] = defaultdict(list)
        self._failed_jobs: set[str] = set()
        self._writes: list[tuple[datetime, Callable[[], None]]] = []
        self._commands: Counter[str] = Counter()
        self._failures: Counter[str] = Counter()

    def follow(self, events: Iterable[Logged]) -> None:
        every = list(events)
        events = [each for each in every if not isinstance(each.event, PersonSpoke)]
        self._journal = Journal(events)
        types = {e.subagent: e.event.type for e in events if isinstance(e.event, SubagentStarted)}
        for (_, subagent, event), is_new in self._sift(events):
            agent = self._run.workspace.agent(self._original, subagent, types.get(subagent, ""))
            match event:
                case SubagentStarted() if is_new and (project := self._project(event.folder)):
                    note = partial(note_delegation, self._store, project.name, agent)
                    self._writes.append((event.at, note))
                case FileEdited():
                    self._edited(agent, event, is_new=is_new)
                case CommandEnded():
                    event = in_its_folder(event)
                    if event.task_id:
                        self._tasks[event.task_id] = event
                    self._ran(agent, event, is_new=is_new)
                case BackgroundEnded() if began := self._tasks.pop(event.task_id, None):
                    ended = finished(began.line, began.folder, began.at, event)
                    self._ran(agent, ended, is_new=is_new, began_at=began.at)
            if len(self._writes) >= BATCH:
                self.commit()
        for each in every if events else ():
            if isinstance(each.event, PersonSpoke) and not each.subagent:
                self._spoke(each.event)

    def commit(self, marks: Sequence[Bookmark] = ()) -> None:
        run, store = self._run, self._store
        with run.turn():
            self._cursor.save(store)
            run.calls.save(store, self._conversation, self._calls)
            for mark in marks:
                store.bookmarks.put(mark)
            for at, write in self._writes:
                with dated(at):
                    write()
        run.added.update(commands=self._commands.total(), failures=self._failures.total())
        run.failures.update(self._failures)
        for project in self._commands:
            run.count_session(self._original, project)
        for batch in (self._writes, self._calls, self._commands, self._failures):
            batch.clear()

    def _sift(self, events: Iterable[Logged]) -> Iterator[tuple[Logged, bool]]:
        """Each event with whether it is new, which a copy of another conversation's call is not."""
        for number, (logged, is_new) in enumerate(self._cursor.sift(events)):
            event, is_copy = logged.event, False
            if number == 0:
                self._start = event.folder
                if not self._project(self._start):
                    raise BadLog(SWITCHED_OFF)
            if isinstance(event, CommandEnded) and event.call_id:
                owner = self._run.calls.owner(event.call_id) or self._conversation
                if is_copy := owner != self._conversation:
                    self._original = owner
                else:
                    self._calls.append(event.call_id)
            yield logged, is_new and not is_copy

    def _project(self, folder: Path) -> Project | None:
        return self._run.project(self._conversation, self._start, folder)

    def _spoke(self, event: PersonSpoke) -> None:
        words = speech.own_words(event.text)
        # The whole turn is redacted, since one sentence may label a secret that another holds.
        if speech.stated_rules(words) and (project := self._project(event.folder)):
            sentences = speech.stated_rules(Intake(event.text).clean(words))
            self._run.stated += (Stated(event.at, project.name, each) for each in sentences)

    def _edited(self, agent: Agent, event: FileEdited, *, is_new: bool) -> None:
        self._journal.edited(event.at, event.file, event.hunks)
        if is_new and (project := self._project(event.file.parent)):
            note = partial(note_change, self._store, project.name, agent.name, event.file)
            self._writes.append((event.at, note))

    def _ran(
        self, agent: Agent, event: CommandEnded, *, is_new: bool, began_at: datetime | None = None
    ) -> None:
        self._journal.ran(event.at, event.folder, "" if began_at else event.line)
        if not (project := self._project(event.folder)):
            return
        if not is_new:  # Its failure may still be watched.
            self._failed_jobs.update(step.job for step in steps_of(event.line))
            return
        self._commands[project.name] += not began_at
        self._remarks[agent.subagent] += event.remarks()
        if self._is_idle_look(event):
            self._looks[agent.subagent] += 1
            return
        tree = self._journal.tree(project.root or self._start, event.at, began_at=began_at)
        if not (command := command_of(event, tree, in_background=bool(began_at))):
            return
        looks = self._looks.pop(agent.subagent, 0)
        # `record` adds nothing to an episode for a command that only looks.
        is_a_step = command.outcome.failed or not only_looks(command.line)
        remarks = self._remarks.pop(agent.subagent, []) if is_a_step else []
        privacy = self._journal.privacy
        command = replace(command, looks_before=looks, remarks=remarks, privacy=privacy)
        # All that is asked of a command is kept with it, so this spares the time under the lock.
        steps, _ = command.steps(project.root), command.check
        if command.outcome.failed and (step := culprit(steps, causes_of(command.error)[0])):
            self._failed_jobs.add(step.job)
        self._writes.append((event.at, partial(self._record, project, agent, command)))

    def _is_idle_look(self, event: CommandEnded) -> bool:
        """Most commands only look, and `record` stores nothing of them unless their job failed."""
        if event.exit_code != 0 or not only_looks(event.line):
            return False
        jobs = self._failed_jobs
        is_watched = any(job.partition(" ")[0] in event.line for job in jobs) and any(
            step.job in jobs for step in steps_of(event.line)
        )
        return not (is_watched or is_only_prelude(event.line))

    def _record(self, project: Project, agent: Agent, command: Command) -> None:
        recorded = record(self._store, project, agent, command)
        if recorded.failure and recorded.failure.created_at >= command.ended_at:
            self._failures[project.name] += 1
