"""`start`: opens a task, whose criteria come before its first attempt. A genome sets its loop."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, model_validator

from reflexion.service.advice.recall import for_text
from reflexion.service.base.arguments import (
    Arguments,
    FilledText,
    Intake,
    Result,
    Text,
    WritingRequest,
    as_list,
)
from reflexion.service.base.files import read_object
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.lessons.ranked import QueryRequest
from reflexion.service.runs.execute import MAX_TIMEOUT_MS, require_terminal, working_folder
from reflexion_store import InvalidInput
from reflexion_store.records import Escalation, Task

MAX_CHECK_LENGTH = 10_000
_REMEDY = 'A genome looks like {"maxAttempts": 3, "bufferCap": 4000, "escalation": ["abandon"]}.'

AttemptCount = Annotated[int, Field(ge=1, le=10_000)]


class Genome(Arguments):
    """Sets how a trial-evaluate-reflect loop behaves."""

    schema_url: Text = Field("", alias="$schema")
    name: Text = Field("", description="For people; the loop does not read it.")
    description: Text = Field("", description="For people; the loop does not read it.")
    system_prompt: FilledText | None = Field(
        None, description="Opens what the fixer is told. Default: the iterative problem-solver's."
    )
    max_attempts: AttemptCount = Field(3, description="Failed attempts before an escalation.")
    buffer_cap: int = Field(
        4000, ge=1000, le=16_000, description="Characters of earlier attempts that the next sees."
    )
    escalation: Annotated[list[Escalation], Field(min_length=1), BeforeValidator(as_list)] = Field(
        list(Escalation),
        description="The options on offer. With only abandon, it is taken at once.",
    )


def _one_per_line(value: object) -> object:
    return "\n".join(map(str, value)) if isinstance(value, list) else value


Criteria = Annotated[FilledText, BeforeValidator(_one_per_line)]


class Goal(Arguments):
    task: FilledText
    success_criteria: Criteria = Field(description="A yes or no.")
    check: FilledText | None = Field(None, description="Command; exit 0 passes.")

    @model_validator(mode="before")
    @classmethod
    def _criteria_come_first(cls, arguments: object) -> object:
        given = arguments if isinstance(arguments, dict) else {}
        criteria = given.get("successCriteria") or given.get("success_criteria")
        if not str(criteria or "").strip():
            raise ValueError(
                "`successCriteria` is required: say what must hold when the task is done, as in "
                '{"task": "Fix the login", "successCriteria": "test_login passes"}'
            )
        return arguments


class StartRequest(Goal, WritingRequest):
    cwd: FilledText | None = None
    max_attempts: AttemptCount = 3
    timeout_ms: int = Field(120_000, ge=1, le=MAX_TIMEOUT_MS)


class Started(Result):
    task_id: str
    lessons: list[str] = Field(description="From similar tasks.")


def start(workspace: Workspace, request: StartRequest, genome: Genome | None = None) -> Started:
    folder = None if workspace.is_remote else working_folder(workspace, request.cwd)
    project = workspace.project(request.project, folder=folder)
    project.require_enabled()
    intake = Intake(request.task, request.success_criteria, request.check)
    require_storable_check(workspace, intake, request.check)
    task = add_task(workspace, project, folder, request, genome or Genome(), intake)
    advice = for_text(workspace, project, QueryRequest(query=task.goal))
    notes = [*advice.recalled().notes, *intake.notes]
    if request.cwd and workspace.is_remote:
        notes.append("`cwd` means nothing over HTTP, and was ignored.")
    return Started(task_id=task.id, lessons=advice.worded(), notes=notes)


def load_genome(file: Path | str | None) -> Genome:
    """The genome in a file, or the defaults if no file is given."""
    if file is None:
        return Genome()
    found = read_object(Path(file), remedy=_REMEDY)
    try:
        return Genome.parse(found)
    except InvalidInput as error:
        raise InvalidInput(f"{file} is not a valid genome. {error} {_REMEDY}") from None


def add_task(
    workspace: Workspace,
    project: Project,
    folder: Path | None,
    request: StartRequest,
    genome: Genome,
    intake: Intake,
) -> Task:
    store = workspace.store
    is_given = "max_attempts" in request.model_fields_set
    with store.transaction():
        task = Task(
            project=project.name,
            role=workspace.role(request.role),
            cycle=store.cycles.next(project.name),
            conversation=workspace.conversation,
            goal=intake.keep("task", request.task),
            success_criteria=intake.keep("successCriteria", request.success_criteria),
            command=request.check and intake.clean(request.check),
            folder=str(folder or ""),
            timeout_ms=request.timeout_ms,
            max_attempts=request.max_attempts if is_given else genome.max_attempts,
            buffer_cap=genome.buffer_cap,
            options=genome.escalation,
        )
        store.tasks.add(task)
    return task


def require_storable_check(workspace: Workspace, intake: Intake, check: str | None) -> None:
    """A check is run from the store, where a cut or a redaction would make it another command."""
    if check is None:
        return
    if workspace.is_remote:
        raise InvalidInput(
            "No command runs over HTTP. Leave `check` out, run it yourself, and give "
            "reflexion_evaluate the result as `success`."
        )
    require_terminal(workspace)
    if len(check) > MAX_CHECK_LENGTH:
        raise InvalidInput(f"`check` is over {MAX_CHECK_LENGTH:,} characters. Put it in a script.")
    if intake.clean(check) != check:
        raise InvalidInput(
            "`check` seems to hold a secret, and a check is stored. "
            "Have it read the value from a variable or a file, or put it in a script."
        )
