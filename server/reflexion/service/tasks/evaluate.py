"""`evaluate`: judges an attempt, or takes the way on from an escalation."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, model_validator

from reflexion.service.base.arguments import (
    TEXT_OR_OBJECT,
    FilledText,
    Intake,
    Label,
    Result,
    WritingRequest,
)
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons.generate import GivenAnalysis, Reflector
from reflexion.service.lessons.model import Deadline
from reflexion.service.runs.command import agent_for
from reflexion.service.runs.execute import OnOutput
from reflexion.service.runs.fixes import adopt
from reflexion.service.tasks import escalation
from reflexion.service.tasks.attempts import Claim, Judged, Trial, run_check
from reflexion.service.tasks.buffer import beyond, buffer_of, setbacks_of
from reflexion.service.tasks.escalation import CLOSED, Choice
from reflexion.service.tasks.start import require_storable_check
from reflexion_store import InvalidInput, NotFound, Store
from reflexion_store.records import AttemptVerdict, Escalation, Model, Task, TaskStatus

_ANSWER = "Answer `prompt` through reflexion_generate, with `failureId` and `analysis`."
_VERDICTS = {TaskStatus.OPEN: AttemptVerdict.RETRY, TaskStatus.SUCCEEDED: AttemptVerdict.SUCCESS}
_DECIDED = {
    Escalation.REDEFINE: "The task has new criteria, and its attempts begin anew.",
    Escalation.BREAK_DOWN: "The task waits for its sub-tasks, and reopens when they are finished.",
    Escalation.ABANDON: "The task is abandoned.",
}


class EvaluateRequest(WritingRequest):
    task_id: Label
    attempt: FilledText
    success: bool | None = None
    reason: FilledText | None = None
    analysis: Annotated[GivenAnalysis, TEXT_OR_OBJECT] | None = Field(
        None, description="As for reflexion_generate."
    )
    what_worked: FilledText | None = None
    escalation: Annotated[Choice, TEXT_OR_OBJECT] | None = Field(
        None,
        description="abandon, {option: redefine, successCriteria, check?} or "
        "{option: break_down, subtasks: [{task, successCriteria, check?}]}",
    )

    @model_validator(mode="before")
    @classmethod
    def _a_decision_is_no_attempt(cls, arguments: object) -> object:
        if isinstance(arguments, dict) and arguments.get("escalation"):
            return arguments | {"attempt": arguments.get("attempt") or "Not stated."}
        return arguments


class Subtask(Model):
    task_id: str
    task: str
    status: TaskStatus


class Evaluated(Result):
    verdict: AttemptVerdict
    task_id: str
    status: TaskStatus
    attempt_number: int
    attempts_left: int
    reason: str
    buffer: list[str] = Field(description="What failed attempts teach the next, oldest first.")
    options: list[Escalation] = Field(description="For `escalation`, when the task waits for one.")
    failure_id: str | None = None
    prompt: str | None = Field(None, description="Answer it through reflexion_generate.")
    lessons: list[str] = Field([], description="From similar failures, beyond the buffer.")
    verified: list[str] = Field([], description="The reflections that this success verified.")
    parent_id: str | None = None
    subtasks: list[Subtask] = []


def evaluate(
    workspace: Workspace, request: EvaluateRequest, on_output: OnOutput | None = None
) -> Evaluated:
    deadline = Deadline()
    store, task, choice = workspace.store, _task(workspace, request), request.escalation
    here = workspace.project(request.project, folder=Path(task.folder))
    project = here.as_named(task.project)
    project.require_enabled()
    intake = Intake(request.attempt, request.reason, request.what_worked)
    escalation.require_ready(store, task, choice)
    for check in choice.checks if choice else ():
        require_storable_check(workspace, intake, check)

    judged, reason, notes = None, "", []
    if not choice or (task.status is TaskStatus.OPEN and request.success is not None):
        judged = _judge(Reflector(workspace, project, intake, deadline), task, request, on_output)
        task, reason = judged.task, judged.attempt.reason
        notes = [*judged.notes, _ANSWER] if judged.prompt else judged.notes
    if choice and task.status not in CLOSED:
        task, reason = escalation.escalate(store, task, choice, intake), _DECIDED[choice.option]

    buffer = buffer_of(setbacks_of(store, task), task.buffer_cap)
    parts = store.tasks.all(parent_id=task.id)
    notes = [*notes, *_what_next(store, task), *project.notes, *intake.notes]
    return Evaluated(
        verdict=_VERDICTS.get(task.status, AttemptVerdict.ESCALATE),
        task_id=task.id,
        status=task.status,
        attempt_number=task.attempts,
        attempts_left=escalation.attempts_left(task),
        reason=reason,
        buffer=buffer,
        options=task.options if task.status is TaskStatus.ESCALATED else [],
        failure_id=judged and judged.attempt.failure_id,
        prompt=judged and judged.prompt,
        lessons=beyond(buffer, judged.lessons) if judged else [],
        verified=judged.verified if judged else [],
        parent_id=task.parent_id,
        subtasks=[Subtask(task_id=part.id, task=part.goal, status=part.status) for part in parts],
        notes=list(dict.fromkeys(notes)),
    )


def _task(workspace: Workspace, request: EvaluateRequest) -> Task:
    try:
        return workspace.resolve(workspace.store.tasks, request.task_id, request.project)
    except NotFound:
        raise NotFound(
            f"No task has the id {request.task_id!r}. Pass the `taskId` that reflexion_start "
            "returned, or call that first."
        ) from None


def _judge(
    reflector: Reflector, task: Task, request: EvaluateRequest, on_output: OnOutput | None
) -> Judged:
    workspace, store, checked = reflector.workspace, reflector.store, None
    if task.command and workspace.is_remote:
        raise InvalidInput(
            f"Task {task.id} is judged by its check, and no command runs over HTTP. "
            "Evaluate it on the machine where it began, or start a task without a check."
        )
    if task.command:
        # After a restart the caller has a new name, under which its commands were noted.
        caller = agent_for(workspace, reflector.project, request.role or task.role)
        adopt(store, task, store.changes.all(project=task.project, agent=caller.name))
        checked = run_check(workspace, task.command, Path(task.folder), task.timeout_ms, on_output)
    elif request.success is None:
        raise InvalidInput(
            "This task has no check, so `success` is required: true or false, with a `reason`. "
            f"Its criteria: {task.success_criteria}"
        )
    told = ("success", "reason", "analysis", "what_worked")
    claim = Claim(tried=request.attempt, **{name: getattr(request, name) for name in told})
    return Trial(reflector, task, claim).judge(checked)


def _what_next(store: Store, task: Task) -> list[str]:
    if task.status is TaskStatus.ESCALATED:
        forms = escalation.forms_for(task)
        return [f"No attempts are left. Call again with `escalation`: {forms}."]
    parent = store.tasks.get(task.parent_id) if task.parent_id else None
    if parent and parent.status is TaskStatus.OPEN:
        return [f"This was the last sub-task. Now evaluate {parent.id}, which is open again."]
    return []
