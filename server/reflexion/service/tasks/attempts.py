"""Records one attempt at a task, and learns from how it went."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from reflexion.service.advice import ledger
from reflexion.service.advice.recall import for_failure
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons.failures import Report, add_failure, record_failure
from reflexion.service.lessons.generate import CALLER, Findings, Reflector, read_given
from reflexion.service.lessons.lesson import Lesson
from reflexion.service.lessons.reflections import Origin
from reflexion.service.runs import execute
from reflexion.service.runs.command import Command, agent_of, placed
from reflexion.service.runs.execute import OnOutput
from reflexion.service.runs.fixes import Resolution
from reflexion.service.runs.record import Recorded, record
from reflexion.service.runs.struggles import note_failed, note_passed
from reflexion.service.tasks.buffer import WHOLE, setbacks_of
from reflexion.service.tasks.escalation import attempts_left, close, require_ready, run_out
from reflexion.text.causes import causes_of
from reflexion.text.errors import focus
from reflexion.text.shorten import clip
from reflexion_prompts.render import ATTEMPTS_SHOWN
from reflexion_store import ReflexionError, Store
from reflexion_store.records import (
    Analysis,
    Applied,
    Attempt,
    AttemptVerdict,
    Failure,
    Outcome,
    Task,
    TaskStatus,
    new_id,
    now,
)

OVERRULED = "The check's result overrules `success`."

REASON_LENGTH = 400


@dataclass(frozen=True, kw_only=True)
class Claim:
    """An attempt as its agent tells it."""

    tried: str
    success: bool | None = None
    reason: str | None = None
    analysis: Findings | str | None = None
    what_worked: str | None = None
    refusal: str | None = None
    """Why its check is taken to have failed, although it passed."""
    counts: bool = True
    """A look at how things stand, before anything is tried, uses up no attempt."""


@dataclass(frozen=True)
class Judged:
    task: Task
    """As this attempt left it, whatever another call has done to it since."""
    attempt: Attempt
    failure: Failure | None = None
    prompt: str | None = None
    lessons: list[str] = field(default_factory=list)
    verified: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Trial:
    reflector: Reflector
    task: Task
    claim: Claim
    hears_the_end: bool = True
    """Its agent is told of the last failure too. A healer's fixer has left by then."""

    def judge(self, checked: Command | None) -> Judged:
        """By the check's result if there is one, and else by the claim."""
        claim, recorded = self.claim, None
        if checked:
            recorded = record(self._store, self.reflector.project, agent_of(self.task), checked)
        succeeded = not checked.outcome.failed if checked else bool(claim.success)
        judged = self._record(succeeded, recorded)
        failure = judged.failure
        judged = self._lost(judged, failure) if failure else self._won(judged, recorded)
        if claim.success not in (None, succeeded):
            judged.notes.insert(0, OVERRULED)
        return judged

    @property
    def _store(self) -> Store:
        return self.reflector.store

    def _record(self, succeeded: bool, recorded: Recorded | None) -> Judged:
        """One transaction, so that two calls at once cannot share a number or the last attempt."""
        store = self._store
        tried = self.reflector.intake.keep("attempt", self.claim.tried)
        reason = self._reason(succeeded, recorded)
        with store.transaction():
            task = store.tasks.resolve(self.task.id)
            require_ready(store, task)
            task = store.tasks.update(task, attempts=task.attempts + self.claim.counts)
            failure = None if succeeded else self._failure(tried, reason, recorded)
            verdict = AttemptVerdict.RETRY
            if succeeded:
                verdict, task = AttemptVerdict.SUCCESS, close(store, task, TaskStatus.SUCCEEDED)
            elif not attempts_left(task):
                verdict, task = AttemptVerdict.ESCALATE, run_out(store, task)
            attempt = Attempt(
                project=task.project,
                task_id=task.id,
                number=task.attempts,
                verdict=verdict,
                tried=tried,
                reason=reason,
                run_id=recorded and recorded.run and recorded.run.id,
                failure_id=failure and failure.id,
            )
            store.attempts.add(attempt)
        return Judged(task, attempt, failure)

    def _reason(self, succeeded: bool, recorded: Recorded | None) -> str:
        given = self.reflector.intake.keep("reason", self.claim.reason)
        if recorded is None:
            verdict = "met" if succeeded else "not met"
            return given or f"The criteria were {verdict}: {self.task.success_criteria}"
        if self.claim.refusal:
            return self.reflector.intake.keep("reason", self.claim.refusal)
        agrees = self.claim.success == succeeded
        return f"{_describe_check(recorded)}\n{given if agrees else ''}".strip()

    def _failure(self, tried: str, reason: str, recorded: Recorded | None) -> Failure:
        """Each failed attempt has a failure of its own, which knows the attempts before it."""
        store, task, intake = self._store, self.task, self.reflector.intake
        earlier = store.attempts.latest(ATTEMPTS_SHOWN - 1, task_id=task.id)[::-1]
        attempts = [
            f"Attempt {each.number}: {clip(each.tried, 280)} (failed: {clip(each.reason, 180)})"
            for each in earlier
            if each.number
        ]
        if self.claim.counts:
            attempts.append(f"{reason}\n{tried}" if self.claim.refusal else tried)
        goal = f"{task.goal}\nSuccess criteria: {task.success_criteria}"
        if not (recorded and recorded.run and recorded.failure):
            report = Report(
                project=task.project,
                role=task.role,
                task_id=task.id,
                task=goal,
                error=self.claim.reason or reason,
                previous_attempts=attempts,
            )
            failure = record_failure(store, report, intake)
            note_failed(store, failure, occasion=task.id)
            return failure

        seen = store.failures.get(recorded.failure.id) or recorded.failure
        told = {
            "task": intake.keep("task", goal),
            "task_id": task.id,
            "cycle": task.cycle,
            "previous_attempts": intake.keep_attempts(attempts),
            "captured": False,
        }
        if seen.captured:
            return store.failures.update(seen, **told)
        # The check fails as it did for an earlier attempt. It is watched for this one from now on.
        draft = seen.model_copy(update={**told, "id": new_id("f"), "created_at": now()})
        failure = add_failure(store, draft)
        store.runs.update(recorded.run, failure_id=failure.id)
        for check in store.checks.all(project=task.project, failure_id=seen.id):
            store.checks.update(check, failure_id=failure.id)
        return failure

    def _lost(self, judged: Judged, failure: Failure) -> Judged:
        workspace, project = self.reflector.workspace, self.reflector.project
        check = self.task.command and placed(
            self.task.command, Path(self.task.folder), project.root
        )
        advice = for_failure(workspace, project, failure.error, check)
        if self.hears_the_end or judged.attempt.verdict is AttemptVerdict.RETRY:
            said = ledger.in_a_result(advice.lessons)
            ledger.write(self._store, project, agent_of(self.task), said, failure)
        lessons = advice.texts()
        generated = self.reflector.reflect(failure, self.claim.analysis)
        # Without a reflection, the first note says why. What to do then depends on the caller.
        notes = generated.notes[:1] if generated.prompt else generated.notes
        return replace(judged, prompt=generated.prompt, lessons=lessons, notes=notes)

    def _won(self, judged: Judged, recorded: Recorded | None) -> Judged:
        store, attempt = self._store, judged.attempt
        resolution = recorded.resolution if recorded else None
        what_worked = self.reflector.intake.keep("whatWorked", self.claim.what_worked)
        verified = list(resolution.verified) if resolution else []
        with store.transaction():
            if recorded is None or (resolution and not resolution.doubt):
                verified = self._credit_buffer(attempt, verified, resolution)
            # A check's pass is kept as a fix. Without one, the agent's word is all there is.
            if approach := what_worked or (None if recorded else attempt.tried):
                for reflection in store.reflections.among(verified):
                    store.reflections.update(reflection, what_worked=approach)

        claimed = self.claim.analysis
        given = read_given(claimed, self.reflector.intake) if claimed else None
        if analysis := given or (Analysis(lesson=what_worked) if what_worked else None):
            origin = Origin(
                project=self.task.project,
                role=self.task.role,
                cycle=self.task.cycle,
                task=self.task.goal,
                task_id=self.task.id,
                outcome=Outcome.SUCCESS,
                what_worked=what_worked or attempt.tried,
            )
            kept = self.reflector.keep(analysis, origin, model=CALLER).reflection
            attempt = store.attempts.update(attempt, reflection_id=kept and kept.id)
        notes = [resolution.summary()] if resolution and resolution.doubt else []
        return replace(judged, attempt=attempt, verified=verified, notes=notes)

    def _credit_buffer(
        self, attempt: Attempt, verified: list[str], resolution: Resolution | None
    ) -> list[str]:
        """The winning attempt had the newest reflections in hand whole, so it tests those."""
        store, project, agent = self._store, self.reflector.project, agent_of(self.task)
        how = f"attempt {attempt.number} at {self.task.id} succeeded"
        how += "" if attempt.run_id else ", on its agent's word"

        def judge(lesson: Lesson) -> Applied:
            """With no check to watch, the agent is taken to have done as it was advised."""
            conduct = resolution and resolution.conduct
            is_ignored = conduct and ledger.was_applied(conduct, lesson) is Applied.NO
            return Applied.NO if is_ignored else Applied.YES

        for setback in setbacks_of(store, self.task)[: -WHOLE - 1 : -1]:
            is_credited = setback.reflection and setback.reflection.id in verified
            if not is_credited and (failure := store.failures.get(str(setback.attempt.failure_id))):
                causes = causes_of(failure.error)
                ended = note_passed(store, failure.project, causes, occasion=self.task.id)
                passed = ledger.Pass(how, attempt.run_id, ended)
                verified += ledger.settle(store, project, agent, failure, judge, passed=passed)
        return list(dict.fromkeys(verified))


class Cancelled(ReflexionError):
    """A command was stopped from outside, which says nothing about the attempt."""


def run_check(
    workspace: Workspace, check: str, folder: Path, timeout_ms: int, on_output: OnOutput | None
) -> Command:
    execution = execute.run(
        workspace, check, folder, timeout_s=timeout_ms / 1000, on_output=on_output
    )
    if execution.cancelled:
        raise Cancelled("The check was cancelled, so the attempt was not counted.")
    command = execute.command_of(check, folder, execution)
    return replace(command, outcome=command.outcome.of_a_check())


def _describe_check(recorded: Recorded) -> str:
    run, failure = recorded.run, recorded.failure
    if run is None or failure is None:
        return "The check passed."
    if run.timed_out:
        return f"The check timed out after {run.duration_ms / 1000:.0f} s."
    said = " | ".join(" ".join(line.split()) for line in focus(failure.error).splitlines())
    ending = (
        f"The check failed (exit {run.exit_code})"
        if run.exit_code
        else "The check's output shows that it failed"
    )
    is_silent = said == f"Exit code {run.exit_code}"
    return f"{ending}." if is_silent else clip(f"{ending}: {said}", REASON_LENGTH)
