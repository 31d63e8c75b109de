"""The Python door: the service as methods of one object.

These are public, as are the names that the docs show of `reflexion.terminal` and
`reflexion.patterns`. The rest is internal.
"""

import traceback
from collections.abc import Callable, Coroutine, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar

from reflexion.clients.logs import find_logs
from reflexion.service.admin import delete, lifecycle, projects
from reflexion.service.admin.decisions import (
    AcceptRequest,
    Decided,
    DecisionRequest,
    accept,
    reject,
)
from reflexion.service.admin.delete import ForgetRequest, Forgotten, Pruned, PruneRequest
from reflexion.service.admin.edit import Edited, EditRequest, edit
from reflexion.service.admin.learn import Learned, LearnRequest, learn
from reflexion.service.admin.lifecycle import (
    FeedbackRequest,
    Moved,
    Pinned,
    PinRequest,
    StateRequest,
    UnpinRequest,
    pin,
    unpin,
)
from reflexion.service.admin.projects import MergeRequest, ProjectList, Renamed, RenameRequest
from reflexion.service.admin.share import Shared, ShareRequest, share
from reflexion.service.admin.show import Listed, ListRequest, ShowRequest, Story, list_records, show
from reflexion.service.advice import recall
from reflexion.service.advice.briefing import Briefing, briefing
from reflexion.service.advice.playbook import Playbook, PlaybookRequest, playbook, write_playbook
from reflexion.service.advice.recall import Recalled
from reflexion.service.base.arguments import Request, WritingRequest
from reflexion.service.base.workspace import Workspace, in_thread
from reflexion.service.gates.reports import (
    Staged,
    load_reflection_report,
    run_stage,
    save_reflection_report,
)
from reflexion.service.gates.review import Reviewed, ReviewRequest, review
from reflexion.service.lessons.generate import Generated, GenerateRequest, generate
from reflexion.service.lessons.patterns import Patterns, PatternsRequest, patterns
from reflexion.service.lessons.ranked import QueryRequest
from reflexion.service.runs.execute import ExecRequest, Executed, OnOutput, terminal_exec
from reflexion.service.runs.history import History, HistoryRequest, history
from reflexion.service.runs.plan import Plan, PlanRequest, plan
from reflexion.service.stats.totals import Stats, StatsRequest, stats
from reflexion.service.tasks import heal as healing
from reflexion.service.tasks.evaluate import Evaluated, EvaluateRequest, evaluate
from reflexion.service.tasks.heal import AsyncFixer, Brief, Fixer, Healed, Healer, HealRequest
from reflexion.service.tasks.start import Started, StartRequest, load_genome, start
from reflexion.service.transfer import commands as transfer
from reflexion.service.transfer.commands import Exported, ExportRequest, Imported
from reflexion_store import InvalidInput, NotFound, ReflexionError, StoreError
from reflexion_store.records import Correction

__all__ = [
    "Brief",
    "Briefing",
    "Correction",
    "Decided",
    "Edited",
    "Evaluated",
    "Executed",
    "Exported",
    "Forgotten",
    "Generated",
    "Healed",
    "History",
    "Imported",
    "InvalidInput",
    "Learned",
    "Listed",
    "Moved",
    "NotFound",
    "Patterns",
    "Pinned",
    "Plan",
    "Playbook",
    "ProjectList",
    "Pruned",
    "Recalled",
    "Reflexion",
    "ReflexionError",
    "Renamed",
    "Reviewed",
    "Shared",
    "Staged",
    "Started",
    "Stats",
    "StoreError",
    "Story",
    "load_reflection_report",
    "run_stage",
    "save_reflection_report",
]

P = ParamSpec("P")
T = TypeVar("T")


def _awaitable(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return await in_thread(partial(method, *args, **kwargs))

    return call


def _text(error: object) -> object:
    return "".join(traceback.format_exception(error)) if isinstance(error, BaseException) else error


class Reflexion:
    """A memory of failures and their lessons. It is safe to share between threads.

    Keyword arguments are settings (`db=`, `project=`, `role=`...), and override the environment.
    A method's `options` are the arguments of the matching MCP tool, in snake_case or camelCase.
    Methods block; those that begin with `a`, such as `agenerate`, are their twins for async code.
    """

    def __init__(self, *, cwd: Path | str | None = None, **settings: Any) -> None:
        self._workspace = Workspace(cwd=Path(cwd) if cwd else None, **settings)

    def generate(
        self, task: str | None = None, error: str | BaseException | None = None, **options: object
    ) -> Generated:
        """Store a failure and reflect on it. An exception brings its own stack trace."""
        request = GenerateRequest.parse({"task": task, "error": _text(error), **options})
        return generate(self._workspace, request)

    def query(self, query: str | BaseException, **options: object) -> Recalled:
        """The lessons that apply to an error. The lists are empty when none does."""
        return recall.query(self._workspace, QueryRequest.parse({"query": _text(query), **options}))

    def feedback(self, id: str, verdict: str, **options: object) -> Moved:
        """Call a reflection `helpful`, or `wrong`, which retires it."""
        request = FeedbackRequest.parse({"id": id, "verdict": verdict, **options})
        return lifecycle.feedback(self._workspace, request)

    def terminal_exec(
        self, command: str, *, on_output: OnOutput | None = None, **options: object
    ) -> Executed:
        """Run a command. A failure is stored, and comes back with the lessons that apply."""
        request = ExecRequest.parse({"command": command, **options})
        return terminal_exec(self._workspace, request, on_output)

    def start(
        self,
        task: str,
        success_criteria: str | None = None,
        *,
        genome: Path | str | None = None,
        **options: object,
    ) -> Started:
        """Open a task. Its criteria come first, and a `check` command can decide them."""
        given = {"task": task, "success_criteria": success_criteria, **options}
        return start(self._workspace, StartRequest.parse(given), load_genome(genome))

    def evaluate(self, task_id: str, attempt: str | None = None, **options: object) -> Evaluated:
        """Judge an attempt and reflect on its failure, or take an `escalation`."""
        request = EvaluateRequest.parse({"task_id": task_id, "attempt": attempt, **options})
        return evaluate(self._workspace, request)

    def heal(
        self,
        check: str | Sequence[str],
        fix: Fixer | str,
        *,
        genome: Path | str | None = None,
        **options: object,
    ) -> Healed:
        """Until each `check` passes, hand `fix` the failure and what earlier fixes taught."""
        healed = healing.heal(self._healer(check, genome, options), fix)
        if healed.verdict == "interrupted":
            raise KeyboardInterrupt
        return healed

    async def aheal(
        self,
        check: str | Sequence[str],
        fix: Fixer | AsyncFixer | str,
        *,
        genome: Path | str | None = None,
        **options: object,
    ) -> Healed:
        healer = await in_thread(partial(self._healer, check, genome, options))
        return await healing.aheal(healer, fix)

    def review(self, gate: str, plan: object, **options: object) -> Reviewed:
        """Review a plan, which is text, a dict or a list, before it is run."""
        return review(self._workspace, ReviewRequest.parse({"gate": gate, "plan": plan, **options}))

    def history(self, **options: object) -> History:
        """Recent runs, each command's heat over time, and a summary of each cycle."""
        return history(self._workspace, HistoryRequest.parse(options))

    def plan(self, *commands: str, **options: object) -> Plan:
        """Checks in the order that finds a failure soonest. `run=True` runs them up to that."""
        return plan(self._workspace, PlanRequest.parse({"commands": commands, **options}))

    def stats(self, **options: object) -> Stats:
        return stats(self._workspace, StatsRequest.parse(options))

    def patterns(self, **options: object) -> Patterns:
        return patterns(self._workspace, PatternsRequest.parse(options))

    def accept(self, id: str, **options: object) -> Decided:
        """Make a pattern a lesson, with its own `text`, and `is_global` for every project."""
        return accept(self._workspace, AcceptRequest.parse({"id": id, **options}))

    def reject(self, id: str, **options: object) -> Decided:
        return reject(self._workspace, DecisionRequest.parse({"id": id, **options}))

    def playbook(self, file: Path | str | None = None, **options: object) -> Playbook:
        """The proven lessons as Markdown, which is also kept as a marked section of `file`."""
        request = PlaybookRequest.parse(options)
        if file is None:
            return playbook(self._workspace, request)
        return write_playbook(self._workspace, request, Path(file))

    def briefing(self, **options: object) -> Briefing:
        """What the next conversation will be told at its start."""
        return briefing(self._workspace, Request.parse(options))

    def pin(self, text: str, **options: object) -> Pinned:
        """Make a lesson that every briefing holds, from words or a reflection's or a fix's id.

        With `before`, a list of commands and path globs, it is told at such an act instead.
        """
        return pin(self._workspace, PinRequest.parse({"text": text, **options}))

    def unpin(self, id: str, **options: object) -> Pinned:
        return unpin(self._workspace, UnpinRequest.parse({"id": id, **options}))

    def share(self, *ids: str, **options: object) -> Shared:
        """Write lessons, reflections or fixes to `.reflexion/lessons/`, for you to commit."""
        return share(self._workspace, ShareRequest.parse({"ids": ids, **options}))

    def list(self, **options: object) -> Listed:
        """A page of reflections and of fixes, or with `pending=True` the failures that wait."""
        return list_records(self._workspace, ListRequest.parse(options))

    def show(self, id: str, **options: object) -> Story:
        """A reflection's story: its failures, their fixes, and how often it helped."""
        return show(self._workspace, ShowRequest.parse({"id": id, **options}))

    def retire(self, id: str, **options: object) -> Moved:
        return lifecycle.retire(self._workspace, StateRequest.parse({"id": id, **options}))

    def restore(self, id: str, **options: object) -> Moved:
        return lifecycle.restore(self._workspace, StateRequest.parse({"id": id, **options}))

    def edit(self, id: str, **fields: object) -> Edited:
        """Correct a reflection or an accepted lesson, or put a fix in your own words."""
        return edit(self._workspace, EditRequest.parse({"id": id, **fields}))

    def forget(self, id: str, **options: object) -> Forgotten:
        """Delete a record for good, with whatever only it links to."""
        return delete.forget(self._workspace, ForgetRequest.parse({"id": id, **options}))

    def prune(self, **options: object) -> Pruned:
        """Remove old, unproven records: `older_than`, `max_size`, `redact`, `dry_run`."""
        return delete.prune(self._workspace, PruneRequest.parse(options))

    def projects(self) -> ProjectList:
        """Every project, with its earlier names and how much it holds."""
        return projects.list_projects(self._workspace)

    def rename_project(self, old: str, new: str) -> Renamed:
        """Give a project another name. The old one stays as an alias."""
        return projects.rename(self._workspace, RenameRequest.parse({"old": old, "new": new}))

    def merge_projects(self, source: str, into: str, **options: object) -> Renamed:
        """Move every record into another project. Its tokens end, unless `keep_tokens=True`."""
        request = MergeRequest.parse({"source": source, "into": into, **options})
        return projects.merge(self._workspace, request)

    def import_file(self, file: Path | str, **options: object) -> Imported:
        """Load a backup, rows of JSON or CSV, or a rotation.json. No model is called."""
        return transfer.import_file(self._workspace, WritingRequest.parse(options), Path(file))

    def learn(self, *paths: Path | str, **options: object) -> Learned:
        """Replay past sessions' logs, by default all: `client`, `project`, `since`, `dry_run`."""
        request = LearnRequest.parse(options)
        learned = learn(self._workspace, request, find_logs(map(Path, paths), request.client))
        if learned.interrupted:
            raise KeyboardInterrupt
        return learned

    def export_file(self, file: Path | str, **options: object) -> Exported:
        """Write a complete backup, or with `trajectories=True` one row for each failure."""
        return transfer.export_file(self._workspace, ExportRequest.parse(options), Path(file))

    agenerate = _awaitable(generate)
    aquery = _awaitable(query)
    afeedback = _awaitable(feedback)
    aterminal_exec = _awaitable(terminal_exec)
    astart = _awaitable(start)
    aevaluate = _awaitable(evaluate)
    areview = _awaitable(review)
    astats = _awaitable(stats)
    apatterns = _awaitable(patterns)

    def close(self) -> None:
        self._workspace.close()

    def _healer(
        self, check: str | Sequence[str], genome: Path | str | None, options: dict[str, object]
    ) -> Healer:
        request = HealRequest.parse({"check": check, **options})
        return Healer(self._workspace, request, load_genome(genome), healing.Progress())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()
