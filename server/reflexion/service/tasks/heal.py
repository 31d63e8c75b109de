"""`heal`: check, reflect, brief the fixer, and check again. A fixer is a command or a function."""

import inspect
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import anyio
from pydantic import Field

from reflexion import terminal
from reflexion.service.base.agent import Agent
from reflexion.service.base.arguments import (
    FilledText,
    Intake,
    Result,
    WritingRequest,
    without_own_output,
)
from reflexion.service.base.workspace import Workspace, in_thread
from reflexion.service.lessons.generate import Reflector
from reflexion.service.lessons.model import Deadline
from reflexion.service.lessons.reflections import ReflectionView
from reflexion.service.runs import execute
from reflexion.service.runs.command import Command, agent_for, agent_of
from reflexion.service.runs.execute import MAX_TIMEOUT_MS
from reflexion.service.runs.fixes import adopt, note_change
from reflexion.service.runs.plan import Checks, in_order
from reflexion.service.runs.record import record
from reflexion.service.tasks.attempts import Cancelled, Claim, Judged, Trial, run_check
from reflexion.service.tasks.buffer import attempts_of, beyond, buffer_of, dead_ends, setbacks_of
from reflexion.service.tasks.checks import Checked, Checklist
from reflexion.service.tasks.escalation import Pulse
from reflexion.service.tasks.start import AttemptCount, Genome, StartRequest, add_task
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.jobs import steps_of
from reflexion.terminal.weakening import Harm
from reflexion.text.causes import causes_of
from reflexion.text.shorten import shorten
from reflexion_prompts.render import render
from reflexion_store import InvalidInput, ReflexionError
from reflexion_store.records import (
    Attempt,
    AttemptVerdict,
    Escalation,
    Failure,
    Model,
    Phase,
    Task,
    TaskStatus,
    now,
)

BLOCK_LENGTH = 2800
"""`without_own_output` recognises a block of lessons up to 3,000 characters."""
ACCOUNT_LENGTH = 300

NO_REFLECTION = (
    "A failure got no reflection, so the fixer was not told why it happened. "
    "Reflections need ANTHROPIC_API_KEY, or REFLEXION_BACKEND=claude-cli or openai."
)
NOT_FOUND = (
    "{} was not found. The fixer is run all the same, since it may install or write that. "
    "If the check is mistyped, stop and correct it."
)

NOT_RUN = (126, 127)
"""A shell's exit codes for a program that it cannot run or find."""


class HealRequest(WritingRequest):
    check: Annotated[Checks, Field(min_length=1)]
    allow_fewer_tests: bool = False
    allow_test_changes: bool = False
    task: FilledText | None = None
    cwd: FilledText | None = None
    max_attempts: AttemptCount | None = None
    check_timeout_s: float = Field(600, ge=0.001, le=MAX_TIMEOUT_MS / 1000)
    fix_timeout_s: float = Field(1200, ge=0.001, le=MAX_TIMEOUT_MS / 1000)

    @property
    def allowed(self) -> Harm:
        """Either option lets a test lose a case, since that case may be what is wrong."""
        fewer = Harm.DISABLED | Harm.REDUCED if self.allow_fewer_tests else Harm.NONE
        return fewer | (Harm.CHANGED | Harm.REDUCED if self.allow_test_changes else Harm.NONE)


class Brief(Model):
    """What a fixer is told. `prompt` holds all the rest, laid out for a model."""

    task: str
    check: str
    attempt_number: int
    max_attempts: int
    error: str
    buffer: list[str]
    tried_before: list[str] = Field([], description="In vain, by earlier tasks.")
    lessons: list[str]
    prompt: str


class Round(Model):
    attempt_number: int = Field(description="0 is the check before any fix.")
    verdict: AttemptVerdict
    tried: str
    reason: str
    failure_id: str | None
    reflection: ReflectionView | None


class Healed(Result):
    verdict: Literal["success", "escalate", "interrupted"]
    task_id: str | None = Field(None, description="Null if the check passed from the start.")
    attempts: int = 0
    history: list[Round] = []
    buffer: list[str] = []
    options: list[Escalation] = []
    verified: list[str] = []


class Progress:
    """Is told of a healer's progress. This one does nothing with it."""

    def checking(self, check: str) -> None: ...

    def warn(self, note: str) -> None: ...

    def reflecting(self) -> None: ...

    def judged(self, round: Round) -> None: ...

    def fixing(self, brief: Brief) -> None: ...

    def output(self, stream: terminal.Stream, text: str) -> None: ...


class Healer:
    """`begin`, `after` each fix for as long as they return a brief, `close`, and `result`."""

    def __init__(
        self, workspace: Workspace, request: HealRequest, genome: Genome, progress: Progress
    ) -> None:
        execute.require_terminal(workspace)
        self.workspace, self.request, self.progress = workspace, request, progress
        self.folder = execute.working_folder(workspace, request.cwd)
        self.project = workspace.project(request.project, folder=self.folder)
        self.project.require_enabled()
        self._store, self._genome = workspace.store, genome
        self._intake = Intake(*request.check, request.task)
        self._checks = Checklist(request.check, self.folder, self._intake, request.allowed)
        self._task: Task | None = None
        self._pulse = Pulse(self._store)
        self._passed_at_once = False
        self._verified: list[str] = []
        self._notes = list(self.project.notes)
        self._briefed_at = now()

    def begin(self) -> Brief | None:
        """A check that passes at once leaves no task, which would only flatter the success rate."""
        request, lines = self.request, self._checks.lines
        named = " and ".join(f"`{line}`" for line in lines)
        opening = StartRequest.parse(
            request.model_dump(include={"role", "max_attempts"})
            | {
                "task": request.task or f"Make {named} pass.",
                "successCriteria": "Every check passes." if lines[1:] else "The check passes.",
                "check": self._checks.as_one,
                "timeoutMs": round(request.check_timeout_s * 1000),
            }
        )
        with self._store.transaction():
            task = add_task(
                self.workspace, self.project, self.folder, opening, self._genome, self._intake
            )
            self._pulse.start(task)
        self._task = task
        checked = self._check()
        if checked.decisive.outcome.failed:
            return self._judge(task, Claim(tried="Nothing yet.", counts=False), checked)
        self._store.tasks.delete([task.id])
        self._task, self._passed_at_once = None, True
        agent = agent_for(self.workspace, self.project, request.role)
        self._record(agent, [checked.decisive, *checked.others])
        return None

    def after(self, account: str | None) -> Brief | None:
        """`account` is the fixer's own word on what it did."""
        assert self._task, "begin() returned no brief"
        task, store = self._task, self._store
        # A fixer that uses Reflexion too reports its changes under a name of its own.
        recent = store.changes.all(project=task.project, since=self._briefed_at)
        adopt(store, task, (each for each in recent if Path(each.path).is_relative_to(self.folder)))
        said = Intake(account).clean(without_own_output(account or "")).strip()
        tried = f"{shorten(said, ACCOUNT_LENGTH)}\n{self._checks.after_a_fix()}".strip()
        return self._judge(task, Claim(tried=tried), self._check())

    def close(self) -> None:
        self._pulse.stop()

    def result(self) -> Healed:
        notes, verified = (list(dict.fromkeys(e)) for e in (self._notes, self._verified))
        if self._task is None:
            verdict = "success" if self._passed_at_once else "interrupted"
            return Healed(verdict=verdict, verified=verified, notes=notes)
        task = self._store.tasks.resolve(self._task.id)
        endings = {TaskStatus.SUCCEEDED: "success", TaskStatus.OPEN: "interrupted"}
        status = TaskStatus.OPEN if task.phase is Phase.INTERRUPTED else task.status
        return Healed(
            verdict=endings.get(status, "escalate"),
            task_id=task.id,
            attempts=task.attempts,
            history=[self._round(attempt) for attempt in attempts_of(self._store, task)],
            buffer=buffer_of(setbacks_of(self._store, task), task.buffer_cap),
            options=task.options if task.status is TaskStatus.ESCALATED else [],
            verified=verified,
            notes=notes,
        )

    def _check(self) -> Checked:
        self._pulse.enter(Phase.CHECKING)
        lines = self._checks.lines
        if lines[1:]:
            lines = [e.command for e in in_order(self._store, self.project, self.folder, lines)]
        return self._checks.run(lines, self._run)

    def _run(self, line: str) -> Command:
        self.progress.checking(self._intake.clean(line))
        timeout_ms = round(self.request.check_timeout_s * 1000)
        return run_check(self.workspace, line, self.folder, timeout_ms, self.progress.output)

    def _record(self, agent: Agent, passes: Sequence[Command]) -> None:
        for command in passes:
            if resolution := record(self._store, self.project, agent, command).resolution:
                self._verified += resolution.verified

    def _judge(self, task: Task, claim: Claim, checked: Checked) -> Brief | None:
        self._pulse.enter(Phase.REFLECTING)
        if has_failed := checked.decisive.outcome.failed:
            self._record(agent_of(task), checked.others)
            missing = _missing(checked.decisive)
            if missing and (note := NOT_FOUND.format(missing)) not in self._notes:
                self._notes.append(note)
                self.progress.warn(note)
            self.progress.reflecting()
        # No client is waiting here, so a slow check does not eat into the model's time.
        reflector = Reflector(self.workspace, self.project, self._intake, Deadline())
        trial = Trial(reflector, task, replace(claim, refusal=checked.refusal), hears_the_end=False)
        judged = trial.judge(checked.decisive)
        if not has_failed:  # Only now, or a check that writes would seem a part of the fix.
            self._record(agent_of(task), checked.others)
        self._verified += judged.verified
        self._notes += judged.notes
        if judged.prompt:
            self._notes.append(NO_REFLECTION)
        self.progress.judged(self._round(judged.attempt))
        if not judged.failure or judged.attempt.verdict is not AttemptVerdict.RETRY:
            return None
        brief = self._brief(task, judged, judged.failure, checked)
        self._checks.before_a_fix()
        self._pulse.enter(Phase.FIXING)
        self.progress.fixing(brief)
        self._briefed_at = now()
        return brief

    def _brief(self, task: Task, judged: Judged, failure: Failure, checked: Checked) -> Brief:
        which = f"From `{checked.decisive.check}`:" if self._checks.lines[1:] else None
        told = filter(None, (which, checked.refusal, failure.error))
        buffer = buffer_of(setbacks_of(self._store, task), task.buffer_cap)
        records = {
            "buffer": buffer,
            "tried_before": dead_ends(self._store, task, failure),
            "lessons": beyond(buffer, judged.lessons),
        }
        facts = {
            "task": task.goal,
            "check": task.command,
            "attempt_number": judged.attempt.number + 1,
            "max_attempts": task.max_attempts,
            "error": "\n\n".join(dict.fromkeys(told)),
        }
        prompt = render(
            "fix",
            **facts,
            **{name: _blocks(texts) for name, texts in records.items()},
            keeps_tests=not self.request.allowed,
            system_prompt=self._genome.system_prompt or render("solver"),
        )
        return Brief.model_validate(facts | records | {"prompt": prompt})

    def _round(self, attempt: Attempt) -> Round:
        drawn = self._store.reflections.of_failure(attempt.failure_id) if attempt.failure_id else []
        return Round(
            attempt_number=attempt.number,
            verdict=attempt.verdict,
            tried=attempt.tried,
            reason=attempt.reason,
            failure_id=attempt.failure_id,
            reflection=ReflectionView.of(self._store, drawn[0]) if drawn else None,
        )


def _missing(command: Command) -> str | None:
    """What a check is to run, if that is not there."""
    for cause in causes_of(command.error):
        if cause.traits.is_missing_code and cause.name in command.check.split():
            return f"The check's `{cause.name}`"
    return "A program of the check" if command.outcome.exit_code == NOT_RUN[1] else None


def _blocks(texts: Sequence[str]) -> list[str]:
    return [e[at : at + BLOCK_LENGTH] for e in texts for at in range(0, len(e), BLOCK_LENGTH)]


Fixer = Callable[[Brief], str | None]
"""Changes something, and may say what."""
AsyncFixer = Callable[[Brief], Awaitable[str | None]]


def heal(healer: Healer, fix: Fixer | str) -> Healed:
    """An interrupt ends the loop, and the result holds the history up to there."""
    fixer = _as_function(healer, fix)
    if inspect.iscoroutinefunction(fixer):
        raise InvalidInput("The fixer is an async function. Await `aheal` instead.")
    with closing(healer), suppress(KeyboardInterrupt, Cancelled):
        brief = healer.begin()
        while brief:
            brief = healer.after(_as_text(fixer(brief)))
    return healer.result()


async def aheal(healer: Healer, fix: Fixer | AsyncFixer | str) -> Healed:
    fixer = _as_function(healer, fix)
    try:
        brief = await in_thread(healer.begin)
        while brief:
            account: object = await in_thread(partial(fixer, brief))
            if inspect.isawaitable(account):
                pending, account = account, _timed_out(healer)
                with anyio.move_on_after(healer.request.fix_timeout_s):
                    account = await pending
            brief = await in_thread(partial(healer.after, _as_text(account)))
    finally:
        with anyio.CancelScope(shield=True):
            await in_thread(healer.close)
    return await in_thread(healer.result)


def _as_function(healer: Healer, fix: Fixer | AsyncFixer | str) -> Callable[[Brief], object]:
    if callable(fix):
        return fix
    if not isinstance(fix, str) or not fix.strip():
        raise InvalidInput("`fix` must be a command that reads its brief on stdin, or a function.")
    return partial(_run_fixer, healer, fix)


def _run_fixer(healer: Healer, command: str, brief: Brief) -> str:
    """The fixer is the user's own agent and needs its key, so it gets the whole environment."""
    workspace = healer.workspace
    execution = execute.run(
        workspace,
        command,
        healer.folder,
        timeout_s=healer.request.fix_timeout_s,
        stdin=f"{brief.prompt}\n",
        on_output=healer.progress.output,
        environment=dict(os.environ),
    )
    intake = Intake(command, execution.stderr)
    if execution.cancelled:
        raise Cancelled("The fixer was cancelled.")
    if execution.exit_code in NOT_RUN:
        said = intake.clean(execution.stderr).strip()[-300:]
        raise ReflexionError(f"The fix command could not be run ({said}). Check it, and PATH.")
    # Its diff is the fix, and its command is none. Only an install is in no file.
    for step in steps_of(command):
        if programs.installs(step.call):
            agent = agent_for(workspace, healer.project, healer.request.role).name
            ran = intake.keep("command", step.text)
            note_change(workspace.store, healer.project.name, agent, healer.folder, ran)
    if execution.timed_out:
        return f"{_timed_out(healer)}\n{execution.stdout}"
    if execution.exit_code:
        return f"The fixer exited {execution.exit_code}.\n{execution.stdout}\n{execution.stderr}"
    return execution.stdout


def _timed_out(healer: Healer) -> str:
    return f"The fixer timed out after {healer.request.fix_timeout_s:g} s."


def _as_text(account: object) -> str:
    """A function may end with a call whose value means nothing, such as `write_text`."""
    return account if isinstance(account, str) else ""
