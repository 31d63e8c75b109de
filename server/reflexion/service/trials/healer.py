"""The self-healer's steps: check, reflect, brief the fixer, and check again."""

from pathlib import Path

from reflexion import terminal
from reflexion.service.budget import clip
from reflexion.service.evidence import commands
from reflexion.service.evidence.agents import adopt, agent_for, agent_of
from reflexion.service.evidence.runs import Finished, learn_from
from reflexion.service.intake import Intake, without_own_output
from reflexion.service.reflections.consulting import Deadline
from reflexion.service.reflections.reflect import Reflector
from reflexion.service.trials.buffer import attempts_of, beyond, buffer_of, setbacks_of
from reflexion.service.trials.checks import run_check
from reflexion.service.trials.genome import Genome
from reflexion.service.trials.healing import Brief, Healed, HealRequest, Observer, Round
from reflexion.service.trials.start import StartRequest, add_task
from reflexion.service.trials.trial import Claim, Judged, Trial
from reflexion.service.views import ReflectionView
from reflexion.service.workspace import Workspace
from reflexion_prompts import render
from reflexion_store.records import (
    Attempt,
    AttemptVerdict,
    Task,
    TaskStatus,
    now,
)
from reflexion_store.search import shorten

BLOCK_LENGTH = 2800
"""`without_own_output` recognises a block of lessons up to 3,000 characters."""
ACCOUNT_LENGTH = 300

NO_REFLECTION = (
    "A failure got no reflection, so the fixer was not told why it happened. "
    "Reflections need ANTHROPIC_API_KEY, or REFLEXION_BACKEND=claude-cli."
)


class Healer:
    """`begin`, then `after` each fix, for as long as they return a brief; then `result`."""

    def __init__(
        self, workspace: Workspace, request: HealRequest, genome: Genome, observer: Observer
    ) -> None:
        commands.require_terminal(workspace)
        self.workspace, self.request, self.observer = workspace, request, observer
        self.folder = commands.working_folder(workspace, request.cwd)
        self.project = workspace.project(request.project, folder=self.folder)
        self.project.require_enabled()
        self._store, self._genome = workspace.store, genome
        self._intake = Intake(request.check, request.task)
        self._task: Task | None = None
        self._passed_at_once = False
        self._verified: list[str] = []
        self._notes = list(self.project.notes)
        self._briefed_at = now()

    def begin(self) -> Brief | None:
        """A check that passes at once makes no task, which would only flatter the success rate."""
        checked = self._check()
        if not checked.failed:
            agent = agent_for(self.workspace, self.project, self.request.role)
            resolution = learn_from(self._store, self.project, agent, checked).resolution
            self._passed_at_once = True
            self._verified = resolution.verified if resolution else []
            return None
        request = self.request
        opening = StartRequest.parse(
            request.model_dump(include={"role", "check", "max_attempts"})
            | {
                "task": request.task or f"Make `{request.check}` pass.",
                "successCriteria": "The check passes.",
                "timeoutMs": round(request.check_timeout_s * 1000),
            }
        )
        self._task = add_task(
            self.workspace, self.project, self.folder, opening, self._genome, self._intake
        )
        return self._judge(self._task, Claim(tried="Nothing yet.", counts=False), checked)

    def after(self, account: str | None) -> Brief | None:
        """`account` is the fixer's own word on what it did."""
        assert self._task, "begin() returned no brief"
        task, store = self._task, self._store
        # A fixer that uses Reflexion too reports its changes under a name of its own.
        recent = store.changes.all(project=task.project, since=self._briefed_at)
        adopt(store, task, (each for each in recent if Path(each.path).is_relative_to(self.folder)))
        said = Intake(account).clean(without_own_output(account or "")).strip()
        tried = f"{shorten(said, ACCOUNT_LENGTH)}\n{self._changes(task)}".strip()
        return self._judge(task, Claim(tried=tried), self._check())

    def result(self) -> Healed:
        notes, verified = list(dict.fromkeys(self._notes)), self._verified
        if self._task is None:
            verdict = "success" if self._passed_at_once else "interrupted"
            return Healed(verdict=verdict, verified=verified, notes=notes)
        task = self._store.tasks.resolve(self._task.id)
        endings = {TaskStatus.SUCCEEDED: "success", TaskStatus.OPEN: "interrupted"}
        return Healed(
            verdict=endings.get(task.status, "escalate"),
            task_id=task.id,
            attempts=task.attempts,
            history=[self._round(attempt) for attempt in attempts_of(self._store, task)],
            buffer=buffer_of(setbacks_of(self._store, task), task.buffer_cap),
            options=task.options if task.status is TaskStatus.ESCALATED else [],
            verified=verified,
            notes=notes,
        )

    def _check(self) -> Finished:
        self.observer.checking()
        timeout_ms = round(self.request.check_timeout_s * 1000)
        return run_check(
            self.workspace, self.request.check, self.folder, timeout_ms, self.observer.output
        )

    def _judge(self, task: Task, claim: Claim, checked: Finished) -> Brief | None:
        if checked.failed:
            self.observer.reflecting()
        # No client is waiting here, so a slow check does not eat into the model's time.
        reflector = Reflector(self._store, self.project, self._intake, Deadline())
        judged = Trial(reflector, task, claim).judge(checked)
        self._verified = judged.verified
        self._notes += judged.notes
        if judged.prompt:
            self._notes.append(NO_REFLECTION)
        self.observer.judged(self._round(judged.attempt))
        if not judged.failure or judged.attempt.verdict is not AttemptVerdict.RETRY:
            return None
        brief = self._brief(task, judged, judged.failure.error)
        self.observer.fixing(brief)
        self._briefed_at = now()
        return brief

    def _brief(self, task: Task, judged: Judged, error: str) -> Brief:
        buffer = buffer_of(setbacks_of(self._store, task), task.buffer_cap)
        lessons = beyond(buffer, judged.lessons)
        facts = {
            "task": task.goal,
            "check": task.command,
            "attempt_number": judged.attempt.number + 1,
            "max_attempts": task.max_attempts,
            "error": error,
        }
        prompt = render(
            "fix",
            **facts,
            system_prompt=self._genome.system_prompt or render("solver"),
            buffer=[block for entry in buffer for block in _blocks(entry)],
            lessons=[block for lesson in lessons for block in _blocks(lesson)],
        )
        return Brief.model_validate(
            facts | {"buffer": buffer, "lessons": lessons, "prompt": prompt}
        )

    def _changes(self, task: Task) -> str:
        """What the fixer really did to the files, whatever it says."""
        watched = self._store.checks.newest(
            project=task.project, agent=agent_of(task).name, folder=task.folder
        )
        changes = terminal.changes(watched.snapshot, redact=self._intake.clean) if watched else None
        if changes is None:
            return "What changed is not known."
        if not changes.files:
            return "No file changed."
        return f"Changed {clip(', '.join(changes.files), 200)}:\n{changes.diff}"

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


def _blocks(text: str) -> list[str]:
    return [text[start : start + BLOCK_LENGTH] for start in range(0, len(text), BLOCK_LENGTH)]
