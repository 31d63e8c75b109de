"""`generate`: turns a caller's report of a failure, or of a success, into a stored reflection."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from reflexion.service.intake import Intake
from reflexion.service.messages import (
    Cycle,
    FilledText,
    Label,
    ScopedRequest,
    Text,
    WritingRequest,
    as_list,
)
from reflexion.service.reflections.consulting import Deadline, calls_today
from reflexion.service.reflections.failures import Report, record_failure
from reflexion.service.reflections.findings import GivenAnalysis, read_given
from reflexion.service.reflections.learning import Origin
from reflexion.service.reflections.reflect import CALLER, Generated, Reflector
from reflexion.service.workspace import Workspace
from reflexion_store import InvalidInput
from reflexion_store.records import Analysis, Failure, Outcome

MAX_CALLS_PER_FAILURE = 4
"""A backlog leaves a failure alone after this many, so one bad item is not paid for nightly."""

_DETAILS = {"task", "task_id", "cycle", "stack_trace", "code", "previous_attempts"}


class GenerateRequest(WritingRequest):
    task: FilledText | None = Field(None, description="What you were trying to do.")
    error: FilledText | None = Field(None, description="The failing output, verbatim.")
    failure_id: Label | None = Field(None, description="A stored failure, for task and error.")
    what_worked: FilledText | None = Field(None, description="Instead of error: notes a success.")
    task_id: Label | None = None
    stack_trace: Text | None = None
    code: Text | None = Field(None, description="The code that failed.")
    previous_attempts: Annotated[list[Text], Field(max_length=100), BeforeValidator(as_list)] = []
    cycle: Cycle | None = None
    analysis: GivenAnalysis | None = Field(
        None,
        description="Your own findings, or the XML reply to `prompt`. No model is then called.",
    )

    @model_validator(mode="after")
    def _says_what_happened(self) -> Self:
        if self.failure_id and self.error:
            raise ValueError("Give `failureId` or `error`, not both")
        if not self.failure_id and not self.task:
            raise ValueError("`task` is required: say what you were doing, or give a `failureId`")
        if not (self.failure_id or self.error or self.what_worked):
            raise ValueError("`error` is required: the failing output, or else give `whatWorked`")
        return self


def generate(workspace: Workspace, request: GenerateRequest) -> Generated:
    deadline = Deadline()
    project = workspace.project(request.project)
    project.require_enabled()
    texts = (request.task, request.error, request.stack_trace, request.code, request.what_worked)
    intake = Intake(*texts, *request.previous_attempts)
    reflector = Reflector(workspace.store, project, intake, deadline)
    role = workspace.role(request.role)

    if request.failure_id:
        stored = workspace.resolve(workspace.store.failures, request.failure_id, request.project)
        failure = _amended(reflector, stored, request)
    elif request.error:
        told = request.model_dump(by_alias=False, include={"error", *_DETAILS})
        report = Report(project=project.name, role=role, **told)
        failure = record_failure(workspace.store, report, intake)
    else:
        return _note_success(reflector, role, request)
    return reflector.reflect(failure, request.analysis, what_worked=request.what_worked)


def generate_pending(workspace: Workspace, request: ScopedRequest) -> Iterator[Generated]:
    """Ask the model about each failure that still waits, newest first, until the daily cap."""
    project = workspace.project(request.project)
    project.require_enabled()
    store, scope = workspace.store, project.within(request.scope)
    for failure in store.failures.pending(store.failures.count(project=scope), project=scope):
        if store.model_calls.count(subject_id=failure.id) >= MAX_CALLS_PER_FAILURE:
            note = f"Skipped after {MAX_CALLS_PER_FAILURE} model calls; `--failure-id` tries again."
            yield Generated(status="needs_analysis", failure_id=failure.id, notes=[note])
            continue
        generated = Reflector(store, project, Intake(), Deadline()).reflect(failure)
        yield generated
        if not generated.reflection and calls_today(store) >= project.settings.daily_calls:
            return


def _amended(reflector: Reflector, failure: Failure, request: GenerateRequest) -> Failure:
    """The stored failure, with whatever else the caller now tells of it."""
    keep = reflector.intake.keep
    details = {
        "role": request.role,
        "cycle": request.cycle,
        "task_id": request.task_id,
        "task": keep("task", request.task),
        "stack_trace": keep("stackTrace", request.stack_trace),
        "code": keep("code", request.code),
        "previous_attempts": reflector.intake.keep_attempts(request.previous_attempts),
    }
    changes = {name: value for name, value in details.items() if value}
    return reflector.store.failures.update(failure, **changes) if changes else failure


def _note_success(reflector: Reflector, role: str, request: GenerateRequest) -> Generated:
    """What worked is a lesson as it stands, so no model is asked."""
    what_worked = reflector.intake.keep("whatWorked", request.what_worked)
    analysis = read_given(request.analysis) if request.analysis else Analysis(lesson=what_worked)
    if analysis is None:
        raise InvalidInput("`analysis` has no <lesson>. Add one, or leave `analysis` out.")
    project, cycle = reflector.project.name, request.cycle
    origin = Origin(
        project=project,
        role=role,
        cycle=reflector.store.cycles.next(project, request.task_id) if cycle is None else cycle,
        task=reflector.intake.keep("task", request.task),
        task_id=request.task_id,
        outcome=Outcome.SUCCESS,
        what_worked=what_worked,
    )
    return reflector.keep(analysis, origin, model=CALLER)
