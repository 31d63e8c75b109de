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
from reflexion.service.admin.decisions import Decided, accept, reject
from reflexion.service.admin.delete import Forgotten, Pruned, forget, prune
from reflexion.service.admin.edit import Edited, edit
from reflexion.service.admin.learn import Learned, LearnRequest, learn
from reflexion.service.admin.lifecycle import Moved, Pinned, feedback, pin, restore, retire, unpin
from reflexion.service.admin.projects import ProjectList, Renamed, list_projects, merge, rename
from reflexion.service.admin.share import Shared, share
from reflexion.service.admin.show import Listed, Story, list_records, show
from reflexion.service.advice import recall
from reflexion.service.advice.briefing import Briefing, briefing
from reflexion.service.advice.playbook import Playbook, playbook, write_playbook
from reflexion.service.advice.recall import Recalled
from reflexion.service.base.workspace import Workspace, in_thread
from reflexion.service.gates.reports import (
    Staged,
    load_reflection_report,
    run_stage,
    save_reflection_report,
)
from reflexion.service.gates.review import Reviewed, review
from reflexion.service.lessons.generate import Generated, generate
from reflexion.service.lessons.patterns import Patterns, patterns
from reflexion.service.runs.execute import Executed, OnOutput, terminal_exec
from reflexion.service.runs.history import History, history
from reflexion.service.runs.plan import Plan, plan
from reflexion.service.stats.totals import Stats, stats
from reflexion.service.tasks import heal as healing
from reflexion.service.tasks.evaluate import Evaluated, evaluate
from reflexion.service.tasks.heal import AsyncFixer, Brief, Fixer, Healed, Healer, HealRequest
from reflexion.service.tasks.start import Started, load_genome, start
from reflexion.service.transfer.commands import Exported, Imported, export_file, import_file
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
        return self._workspace.call(generate, {"task": task, "error": _text(error), **options})

    def query(self, query: str | BaseException, **options: object) -> Recalled:
        """The lessons that apply to an error. The lists are empty when none does."""
        return self._workspace.call(recall.query, {"query": _text(query), **options})

    def feedback(self, id: str, verdict: str, **options: object) -> Moved:
        """Call a reflection `helpful`, or `wrong`, which retires it."""
        return self._workspace.call(feedback, {"id": id, "verdict": verdict, **options})

    def terminal_exec(
        self, command: str, *, on_output: OnOutput | None = None, **options: object
    ) -> Executed:
        """Run a command. A failure is stored, and comes back with the lessons that apply."""
        return self._workspace.call(terminal_exec, {"command": command, **options}, on_output)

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
        return self._workspace.call(start, given, load_genome(genome))

    def evaluate(self, task_id: str, attempt: str | None = None, **options: object) -> Evaluated:
        """Judge an attempt and reflect on its failure, or take an `escalation`."""
        return self._workspace.call(evaluate, {"task_id": task_id, "attempt": attempt, **options})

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
        return self._workspace.call(review, {"gate": gate, "plan": plan, **options})

    def history(self, **options: object) -> History:
        """Recent runs, each command's heat over time, and a summary of each cycle."""
        return self._workspace.call(history, options)

    def plan(self, *commands: str, **options: object) -> Plan:
        """Checks in the order that finds a failure soonest. `run=True` runs them up to that."""
        return self._workspace.call(plan, {"commands": commands, **options})

    def stats(self, **options: object) -> Stats:
        return self._workspace.call(stats, options)

    def patterns(self, **options: object) -> Patterns:
        return self._workspace.call(patterns, options)

    def accept(self, id: str, **options: object) -> Decided:
        """Make a pattern a lesson, with its own `text`, and `is_global` for every project."""
        return self._workspace.call(accept, {"id": id, **options})

    def reject(self, id: str, **options: object) -> Decided:
        return self._workspace.call(reject, {"id": id, **options})

    def playbook(self, file: Path | str | None = None, **options: object) -> Playbook:
        """The proven lessons as Markdown, which is also kept as a marked section of `file`."""
        if file is None:
            return self._workspace.call(playbook, options)
        return self._workspace.call(write_playbook, options, Path(file))

    def briefing(self, **options: object) -> Briefing:
        """What the next conversation will be told at its start."""
        return self._workspace.call(briefing, options)

    def pin(self, text: str, **options: object) -> Pinned:
        """Make a lesson that every briefing holds, from words or a reflection's or a fix's id.

        With `before`, a list of commands and path globs, it is told at such an act instead.
        """
        return self._workspace.call(pin, {"text": text, **options})

    def unpin(self, id: str, **options: object) -> Pinned:
        return self._workspace.call(unpin, {"id": id, **options})

    def share(self, *ids: str, **options: object) -> Shared:
        """Write lessons, reflections or fixes to `.reflexion/lessons/`, for you to commit."""
        return self._workspace.call(share, {"ids": ids, **options})

    def list(self, **options: object) -> Listed:
        """A page of reflections and of fixes, or with `pending=True` the failures that wait."""
        return self._workspace.call(list_records, options)

    def show(self, id: str, **options: object) -> Story:
        """A reflection's story: its failures, their fixes, and how often it helped."""
        return self._workspace.call(show, {"id": id, **options})

    def retire(self, id: str, **options: object) -> Moved:
        return self._workspace.call(retire, {"id": id, **options})

    def restore(self, id: str, **options: object) -> Moved:
        return self._workspace.call(restore, {"id": id, **options})

    def edit(self, id: str, **fields: object) -> Edited:
        """Correct a reflection or an accepted lesson, or put a fix in your own words."""
        return self._workspace.call(edit, {"id": id, **fields})

    def forget(self, id: str, **options: object) -> Forgotten:
        """Delete a record for good, with whatever only it links to."""
        return self._workspace.call(forget, {"id": id, **options})

    def prune(self, **options: object) -> Pruned:
        """Remove old, unproven records: `older_than`, `max_size`, `redact`, `dry_run`."""
        return self._workspace.call(prune, options)

    def projects(self) -> ProjectList:
        """Every project, with its earlier names and how much it holds."""
        return self._workspace.call(list_projects, {})

    def rename_project(self, old: str, new: str) -> Renamed:
        """Give a project another name. The old one stays as an alias."""
        return self._workspace.call(rename, {"old": old, "new": new})

    def merge_projects(self, source: str, into: str, **options: object) -> Renamed:
        """Move every record into another project. Its tokens end, unless `keep_tokens=True`."""
        return self._workspace.call(merge, {"source": source, "into": into, **options})

    def import_file(self, file: Path | str, **options: object) -> Imported:
        """Load a backup, rows of JSON or CSV, or a rotation.json. No model is called."""
        return self._workspace.call(import_file, options, Path(file))

    def learn(self, *paths: Path | str, **options: object) -> Learned:
        """Replay past sessions' logs, by default all: `client`, `project`, `since`, `dry_run`."""
        request = LearnRequest.parse(options)
        learned = learn(self._workspace, request, find_logs(map(Path, paths), request.client))
        if learned.interrupted:
            raise KeyboardInterrupt
        return learned

    def export_file(self, file: Path | str, **options: object) -> Exported:
        """Write a complete backup, or with `trajectories=True` one row for each failure."""
        return self._workspace.call(export_file, options, Path(file))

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
