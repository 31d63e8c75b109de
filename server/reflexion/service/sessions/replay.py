"""`learn`: past conversations, replayed from their logs as the hooks would have reported them.

Nothing is said, spooled or asked of git. A batch is read, judged and redacted with no lock held,
and is then stored in one transaction with its bookmark, so a run can be stopped at any moment.
"""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, partial
from itertools import groupby
from pathlib import Path

from pydantic import Field

from reflexion import terminal
from reflexion.service.base.arguments import OWN_SECRETS, Arguments, Duration, Result
from reflexion.service.base.workspace import Project, Workspace, cancel_event
from reflexion.service.memory.fixes import carry_over
from reflexion.service.runs.command import Agent, Command
from reflexion.service.runs.fixes import note_change, note_delegation
from reflexion.service.runs.record import record
from reflexion.service.sessions import bookmarks
from reflexion.service.sessions.conversation import join
from reflexion.service.sessions.events import (
    UNREADABLE,
    BackgroundEnded,
    BadLog,
    CommandEnded,
    FileEdited,
    Log,
    Logged,
    SubagentStarted,
)
from reflexion.service.sessions.journal import Journal
from reflexion.service.sessions.session import command_of, finished, in_its_folder
from reflexion.service.stats.savings import CostlyCause, recurring_causes
from reflexion.terminal.commands.jobs import culprit, is_only_prelude, steps_of
from reflexion.text.causes import causes_of
from reflexion.text.redact import secrets_of
from reflexion_store import ReflexionError, Store, open_store
from reflexion_store.records import Bookmark, Model, dated, now

BATCH = 64
"""Events in one transaction, which then holds the lock for some tens of milliseconds."""
FREE_SHARE = 0.5
"""After each, the lock is left free for this share of the time that it was held."""

SWITCHED_OFF = "in a project that is switched off"
BAD_SETTINGS = "in a project whose settings cannot be read"

_ODD_DATA = (OSError, ValueError, OverflowError, RuntimeError)
"""What comes of a folder that cannot be entered, a loop of links, or a date in the year 1."""


class LearnRequest(Arguments):
    client: str | None = None
    since: Duration | None = None
    dry_run: bool = False


class ProjectFindings(Model):
    project: str
    sessions: int
    failures: int
    recurrences: list[CostlyCause] = Field(description="Those that came back most.")


class Learned(Result):
    """What this run added."""

    sessions: int
    commands: int
    failures: int
    fixes: int
    skipped: dict[str, int] = Field(description="Logs that were not read to their end, by cause.")
    projects: list[ProjectFindings]
    dry_run: bool
    interrupted: bool = Field(description="It was stopped, and the next run goes on from there.")


def learn(
    workspace: Workspace,
    request: LearnRequest,
    found: Iterable[Log | BadLog],
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Learned:
    """`progress` is told how many logs are done, of how many. It may raise `KeyboardInterrupt`."""
    found = list(found)
    logs = [each for each in found if isinstance(each, Log)]
    since = None if request.since is None else now() - request.since
    logs = [each for each in logs if not since or each.changed_at >= since]
    logs = bookmarks.unread(workspace.store, logs) if logs else []
    with _destination(workspace, dry_run=request.dry_run) as store:
        run, is_interrupted = _Run(workspace, store, since), False
        run.skipped.update(str(each) for each in found if isinstance(each, BadLog))
        token = OWN_SECRETS.set(secrets_of(os.environ))
        try:
            for done, log in enumerate(logs):
                progress(done, len(logs))
                run.read(log)
        except KeyboardInterrupt:
            is_interrupted = True
        finally:
            OWN_SECRETS.reset(token)
        return Learned(
            **{name: run.added[name] for name in ("sessions", "commands", "failures", "fixes")},
            skipped=run.skipped,
            projects=run.findings(),
            dry_run=request.dry_run,
            interrupted=is_interrupted,
        )


@contextmanager
def _destination(workspace: Workspace, *, dry_run: bool) -> Iterator[Store]:
    """A dry run does the real work in a store of its own, so that its figures are the real ones."""
    if not dry_run:
        yield workspace.store
        return
    with tempfile.TemporaryDirectory() as folder, closing(open_store(f"{folder}/dry.db")) as store:
        for page in workspace.store.fixes.pages(project=None):
            store.fixes.add(*page)
        for checks in workspace.store.checks.pages(project=None):
            store.checks.add(*checks)
            failures = {each.failure_id for each in checks}
            failures -= store.failures.pluck("id", failures)
            store.failures.add(*workspace.store.failures.among(failures))
        yield store


@dataclass
class _Run:
    workspace: Workspace
    store: Store
    since: datetime | None
    added: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    sessions: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    """Both are by project."""
    _projects: dict[tuple[Path, Path], Project | None] = field(default_factory=dict)
    _counted: set[str] = field(default_factory=set)
    _free_until: float = 0

    def read(self, log: Log) -> None:
        faults, replay = list[str](), None
        try:
            events: Iterable[Logged] = _until_fault(log, faults)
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
        self.skipped.update(faults[-1:])

    def project(self, start: Path, folder: Path) -> Project | None:
        """The one that a hook would have chosen, in a conversation that began at `start`."""
        if (start, folder) not in self._projects:
            there = self.workspace.at(start)
            try:
                joined = join(there, Agent(role="", conversation=""), folder)
            except (ReflexionError, OSError):  # Its settings may be those that switch it off.
                if folder == start:
                    raise BadLog(BAD_SETTINGS) from None
                joined = None
            self._projects[start, folder] = joined.project if joined else None
        return self._projects[start, folder]

    def count_session(self, conversation: str, project: str) -> None:
        """A client may keep each subagent in a log of its own."""
        self.added["sessions"] += conversation not in self._counted
        self.sessions[project] += f"{conversation} {project}" not in self._counted
        self._counted |= {conversation, f"{conversation} {project}"}

    def findings(self) -> list[ProjectFindings]:
        """The projects with the most sessions first."""
        return [
            ProjectFindings(
                project=project,
                sessions=sessions,
                failures=self.failures[project],
                recurrences=recurring_causes(self.store, project),
            )
            for project, sessions in self.sessions.most_common()
        ]

    @contextmanager
    def turn(self) -> Iterator[None]:
        """A hook that waits for the lock only polls it, so it must often find it free."""
        if (cancelled := cancel_event()) and cancelled.is_set():
            raise KeyboardInterrupt
        time.sleep(max(0, self._free_until - time.monotonic()))
        with self.store.transaction():
            began = time.monotonic()
            yield
        self._free_until = time.monotonic() + FREE_SHARE * (time.monotonic() - began)


def _until_fault(log: Log, faults: list[str]) -> Iterator[Logged]:
    try:
        yield from log.read()
    except BadLog as fault:
        faults.append(str(fault))
    except _ODD_DATA:
        faults.append(UNREADABLE)


class _Replay:
    """One conversation. Of events that are not new, only the edits and the tasks are followed."""

    def __init__(self, run: _Run, conversation: str) -> None:
        self._run, self._store, self._conversation = run, run.store, conversation
        self._cursor = bookmarks.Cursor(run.workspace.store, conversation)
        self._journal = Journal()
        self._tasks: dict[str, CommandEnded] = {}
        self._looks: Counter[str] = Counter()
        self._failed_jobs: set[str] = set()
        self._writes: list[tuple[datetime, Callable[[], None]]] = []
        self._commands: Counter[str] = Counter()
        self._failures: Counter[str] = Counter()

    def follow(self, events: Iterable[Logged]) -> None:
        run, start = self._run, None
        role = run.workspace.role(None)
        agent_named = cache(partial(Agent, role=role, conversation=self._conversation))
        for (_, subagent, event), is_new in self._cursor.sift(events):
            if not start:
                start = self._start = event.folder
                if not run.project(start, start):
                    raise BadLog(SWITCHED_OFF)
            agent = agent_named(subagent=subagent)
            match event:
                case SubagentStarted() if is_new:
                    self._delegated(agent, event)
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

    def commit(self, marks: Sequence[Bookmark] = ()) -> None:
        run, store = self._run, self._store
        with run.turn():
            self._cursor.save(store)
            for mark in marks:
                store.bookmarks.put(mark)
            fixes = store.fixes.count() if self._failed_jobs else None
            for at, write in self._writes:
                with dated(at):
                    write()
            fixes = 0 if fixes is None else store.fixes.count() - fixes
        run.added.update(
            commands=self._commands.total(), failures=self._failures.total(), fixes=fixes
        )
        run.failures.update(self._failures)
        for project in self._commands:
            run.count_session(self._conversation, project)
        for batch in (self._writes, self._commands, self._failures):
            batch.clear()

    def _delegated(self, agent: Agent, event: SubagentStarted) -> None:
        if project := self._run.project(self._start, event.folder):
            sender = Agent(role=agent.role, conversation=agent.conversation).name
            note = partial(note_delegation, sender=sender, delegate=agent.name)
            self._writes.append((event.at, partial(note, self._store, project.name)))

    def _edited(self, agent: Agent, event: FileEdited, *, is_new: bool) -> None:
        self._journal.edited(event.at, event.file, event.hunks)
        if is_new and (project := self._run.project(self._start, event.file.parent)):
            note = partial(note_change, self._store, project.name, agent.name, event.file)
            self._writes.append((event.at, note))

    def _ran(
        self, agent: Agent, event: CommandEnded, *, is_new: bool, began_at: datetime | None = None
    ) -> None:
        self._journal.ran(event.at, event.folder, "" if began_at else event.line)
        if not (project := self._run.project(self._start, event.folder)):
            return
        if not is_new:  # Its failure may still be watched.
            self._failed_jobs.update(step.job for step in steps_of(event.line))
            return
        self._commands[project.name] += not began_at
        if self._is_idle_look(event):
            self._looks[agent.subagent] += 1
            return
        tree = self._journal.tree(project.root or self._start, event.at, began_at=began_at)
        if not (command := command_of(event, tree, in_background=bool(began_at))):
            return
        if looks := self._looks.pop(agent.subagent, 0):
            command = replace(command, looks_before=looks)
        # All that is asked of a command is kept with it, so this spares the time under the lock.
        steps, _ = command.steps(project.root), command.check
        if command.outcome.failed and (step := culprit(steps, causes_of(command.error)[0])):
            self._failed_jobs.add(step.job)
        self._writes.append((event.at, partial(self._record, project, agent, command)))

    def _is_idle_look(self, event: CommandEnded) -> bool:
        """Most commands only look, and `record` stores nothing of them unless their job failed."""
        if event.exit_code != 0 or not terminal.only_looks(event.line):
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
        if recorded.resolution and recorded.resolution.doubt:
            carry_over(self._store)  # It makes a fix of a failure that turned out to be flaky.
