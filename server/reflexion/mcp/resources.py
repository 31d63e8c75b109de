"""What a user can pick in the client: the playbook, single reflections, and prompts."""

from collections.abc import Mapping

from mcp.types import Prompt, PromptArgument, Resource, ResourceTemplate, TextResourceContents

from reflexion.service.base.arguments import Intake
from reflexion.service.base.workspace import Workspace
from reflexion_prompts.render import render, root_cause_prompt
from reflexion_store import InvalidInput, NotFound

PLAYBOOK = Resource(
    uri="reflexion://playbook",
    name="playbook",
    description="This project's accepted and verified lessons.",
    mime_type="text/markdown",
)
REFLECTION = ResourceTemplate(
    uri_template="reflexion://reflections/{id}",
    name="reflection",
    description="One reflection, whole, with its failures, their fixes and its history.",
    mime_type="application/json",
)


def read(workspace: Workspace, uri: str) -> TextResourceContents:
    from reflexion.service.admin.show import readable_story
    from reflexion.service.advice.playbook import PlaybookRequest, playbook

    if uri == PLAYBOOK.uri:
        text = playbook(workspace, PlaybookRequest()).text
        return TextResourceContents(uri=uri, text=text, mime_type=PLAYBOOK.mime_type)
    folder, _, record_id = uri.rpartition("/")
    if f"{folder}/{{id}}" == REFLECTION.uri_template:
        text = workspace.call(readable_story, {"id": record_id}).model_dump_json()
        return TextResourceContents(uri=uri, text=text, mime_type=REFLECTION.mime_type)
    raise NotFound(f"No such resource. Use {PLAYBOOK.uri} or {REFLECTION.uri_template}.")


def _reflect(task: str, error: str) -> str:
    from reflexion.service.lessons.failures import Report, draft_failure

    if not (task or error):
        return render("waiting")
    if not (task and error):
        missing = "error" if task else "task"
        raise InvalidInput(f"The prompt reflect needs `{missing}` too, or no argument at all.")
    report = Report(project="", role="", task=task, error=error)
    question = root_cause_prompt(draft_failure(report, Intake(task, error)))
    return f"{question}\n\n{render('store_answer')}"


PROMPTS = [
    Prompt(
        name="reflect",
        description="Write lessons on the past failures that cost most, or on one given here.",
        arguments=[
            PromptArgument(name="task", description="What was being done."),
            PromptArgument(name="error", description="The failing output."),
        ],
    ),
    Prompt(
        name="iterate",
        description="Solve a task in attempts, and learn from each one that fails.",
        arguments=[
            PromptArgument(name="task", description="What is to be done."),
            PromptArgument(name="successCriteria", description="What must hold at the end."),
        ],
    ),
]


def fill(name: str, given: Mapping[str, str]) -> str:
    task, criteria = given.get("task", ""), given.get("successCriteria", "")
    if name == "reflect":
        return _reflect(task, given.get("error", ""))
    if name == "iterate":
        solver = render("solver")
        return render("iterate", system_prompt=solver, task=task, success_criteria=criteria)
    raise InvalidInput(f"No such prompt. Use {' or '.join(each.name for each in PROMPTS)}.")
