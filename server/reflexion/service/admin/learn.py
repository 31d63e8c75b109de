"""`learn`: surveys the logs, joins the projects that they show to be one, and replays them."""

import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path

from pydantic import Field

from reflexion.service.admin.projects import move
from reflexion.service.base.arguments import OWN_SECRETS, Arguments, Duration, FilledText, Result
from reflexion.service.base.workspace import EVERY_PROJECT, Workspace
from reflexion.service.lessons.fixes import withheld
from reflexion.service.lessons.waiting import waiting_causes
from reflexion.service.sessions import bookmarks
from reflexion.service.sessions.events import BadLog, Log
from reflexion.service.sessions.folders import is_there
from reflexion.service.sessions.replay import Run, until_fault
from reflexion.service.sessions.speech import holds_clause
from reflexion.service.stats.savings import CostlyCause, recurring_causes
from reflexion.text.redact import secrets_of
from reflexion_store import InvalidInput, ReflexionError, Store, open_store
from reflexion_store.records import Model, now

MOST_STATED = 8


class LearnRequest(Arguments):
    client: str | None = None
    project: FilledText | None = None
    since: Duration | None = None
    dry_run: bool = False


class ProjectFindings(Model):
    project: str
    sessions: int
    failures: int
    recurrences: list[CostlyCause] = Field(description="Those that came back most.")


class StatedRule(Model):
    project: str
    text: str


class Learned(Result):
    """What this run added."""

    sessions: int
    commands: int
    failures: int
    fixes: int
    offered: int = Field(description="Those of the new fixes that agents will be told.")
    withheld: dict[str, int] = Field(description="The others, by reason.")
    skipped: dict[str, int] = Field(description="Logs that were not read in full, by cause.")
    skipped_logs: dict[str, list[str]] = Field(description="Their names, by cause.")
    merged: dict[str, str] = Field(description="Each project that joined its repository's.")
    projects: list[ProjectFindings] = Field(description="Those with the most sessions first.")
    waiting_causes: int = Field(description="Those of all projects that wait for a lesson.")
    dry_run: bool
    interrupted: bool = Field(description="It was stopped, and the next run goes on from there.")
    stated: list[StatedRule] = Field([], exclude=True, repr=False)
    """The person's own sentences. They are only for showing to them, so no JSON has them."""


def learn(
    workspace: Workspace,
    request: LearnRequest,
    found: Iterable[Log | BadLog],
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Learned:
    """`progress` is told how many logs are done, of how many. It may raise `KeyboardInterrupt`."""
    if request.project and workspace.project(request.project).local_name == EVERY_PROJECT:
        raise InvalidInput(f"`{EVERY_PROJECT}` stands for every project. Name one.")
    found = list(found)
    since = None if request.since is None else now() - request.since
    logs = [e for e in found if isinstance(e, Log) and (not since or e.changed_at >= since)]
    unread = bookmarks.unread(workspace.store, logs) if logs else []
    with _destination(workspace, dry_run=request.dry_run) as store:
        run = Run(workspace, store, since, request.project or workspace.settings.project)
        run.skipped += ((str(each), each.file) for each in found if isinstance(each, BadLog))
        known = store.fixes.ids()
        merged, is_interrupted = dict[str, str](), False
        token = OWN_SECRETS.set(secrets_of(os.environ))
        try:
            if not run.named:
                merged = _merge(workspace, _survey(run, logs, unread), dry_run=request.dry_run)
            else:
                _read_clues(run, logs if request.project else unread)
            if request.project:
                own = (name for name in _gone_projects(workspace) if run.folders.has(Path(name)))
                moves = dict.fromkeys(own, request.project)
                merged = _merge(workspace, moves, dry_run=request.dry_run)
            for done, log in enumerate(unread):
                progress(done, len(unread))
                run.read(log)
        except KeyboardInterrupt:
            is_interrupted = True
        finally:
            OWN_SECRETS.reset(token)
        skipped = defaultdict[str, list[str]](list)
        for cause, name in run.skipped:
            skipped[cause].append(name)
        new = store.fixes.among(store.fixes.ids() - known)
        reasons = Counter(withheld(fix, None) for fix in new)
        return Learned(
            offered=reasons.pop(None, 0),
            withheld={str(reason): count for reason, count in reasons.most_common()},
            **{name: run.added[name] for name in ("sessions", "commands", "failures")},
            fixes=len(new),
            skipped={cause: len(names) for cause, names in skipped.items()},
            skipped_logs=skipped,
            merged=merged,
            projects=_findings(run),
            waiting_causes=len(waiting_causes(store, None)),
            stated=_stated(run),
            dry_run=request.dry_run,
            interrupted=is_interrupted,
        )


def _survey(run: Run, logs: Sequence[Log], unread: Sequence[Log]) -> dict[str, str]:
    """Read the logs' folders. Returns the project for each one that is named for a gone folder."""
    folders, gone = run.folders, _gone_projects(run.workspace)
    _read_clues(run, unread)
    if unread and (gone or not folders.are_all_there()):  # An older log may know of them.
        new = {log.name for log in unread}
        _read_clues(run, [log for log in logs if log.name not in new])
    for name in gone:
        folders.add(Path(name))
    folders.settle(run.workspace.cwd)
    return {name: filing.project for name in gone if (filing := folders.filing(Path(name)))}


def _read_clues(run: Run, logs: Iterable[Log]) -> None:
    for log in logs:
        for conversation, own in groupby(until_fault(log, []), lambda each: each.conversation):
            events = [each.event for each in own]
            run.folders.note(conversation, events)
            run.calls.note(conversation, events)


def _gone_projects(workspace: Workspace) -> list[str]:
    names = workspace.store.projects.counts()
    paths = (name for name in names if name[1:3] == ":\\" or Path(name).is_absolute())
    return [name for name in paths if not is_there(Path(name))]


def _merge(workspace: Workspace, moves: dict[str, str], *, dry_run: bool) -> dict[str, str]:
    """Merge projects, and return the merges. One with a token stays, or that would reach more."""
    store, merged = workspace.store, {}
    for name, meant in moves.items():
        with suppress(ReflexionError), store.transaction():
            project = workspace.project(meant, hurried=True)
            if project.name != name and not store.tokens.count(project=name):
                if not dry_run:
                    move(store, name, project.name)
                merged[name] = project.name
    if merged:
        workspace.names.forget()
    return merged


def _findings(run: Run) -> list[ProjectFindings]:
    return [
        ProjectFindings(
            project=project,
            sessions=sessions,
            failures=run.failures[project],
            recurrences=recurring_causes(run.store, project),
        )
        for project, sessions in run.sessions.most_common()
    ]


def _stated(run: Run) -> list[StatedRule]:
    """The newest of those that no rule or pin has yet."""
    lessons = run.workspace.store.lessons.all() if run.stated else []
    new = dict[str, StatedRule]()
    for _, project, text in sorted(run.stated, key=lambda each: each.at, reverse=True):
        kept = (e.said or e.text for e in lessons if e.is_global or e.project == project)
        if not any(holds_clause(text, each) or holds_clause(each, text) for each in kept):
            new.setdefault(text.casefold(), StatedRule(project=project, text=text))
    return list(new.values())[:MOST_STATED]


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
