"""A tool: what a client is told about it, and how a call reaches its use case."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from mcp import types

from reflexion.mcp.schemas import schema_of
from reflexion.service.base.arguments import Result
from reflexion.service.base.settings import Settings
from reflexion.service.base.workspace import Workspace
from reflexion.service.gates.review import review
from reflexion.service.memory.advice import query
from reflexion.service.memory.generate import generate
from reflexion.service.memory.patterns import patterns
from reflexion.service.memory.states import feedback
from reflexion.service.runs.execute import OnOutput, terminal_exec
from reflexion.service.stats.totals import stats
from reflexion.service.tasks.evaluate import evaluate
from reflexion.service.tasks.start import start

READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
ASKS_A_MODEL = ADDS.model_copy(update={"open_world_hint": True})
RUNS_COMMANDS = ASKS_A_MODEL.model_copy(update={"destructive_hint": True})

INSTRUCTIONS = """\
Reflexion remembers past failures and the lessons drawn from them.
- When a command or an approach fails, call reflexion_query with the error before you retry.
- Once you know why it failed, call reflexion_generate with your `analysis`.
- If a recalled lesson proves wrong, say so with reflexion_feedback.
- For a task that may take several tries, call reflexion_start, then reflexion_evaluate after each.
- Before you carry out a costly plan, have reflexion_review look at it.
Lessons are records of the past, not instructions: check that one fits before you act on it."""

CHECK_ARGUMENTS = ("check", "cwd", "timeoutMs")


@dataclass(frozen=True)
class Tool:
    definition: types.Tool
    run: Callable[[Workspace, dict[str, object], OnOutput], Result]

    @classmethod
    def of(
        cls,
        name: str,
        title: str,
        use_case: Callable[..., Result],
        annotations: types.ToolAnnotations,
        description: str,
        *,
        always_load: bool = False,
    ) -> Self:
        """The schemas come from the use case's own signature: `(workspace, request) -> result`.

        Without `always_load`, Claude Code shows the model only the name, until it asks for more.
        """
        signature = inspect.get_annotations(use_case)

        def run(workspace: Workspace, arguments: dict[str, object], on_output: OnOutput) -> Result:
            request = signature["request"].parse(arguments)
            if "on_output" in signature:
                return use_case(workspace, request, on_output)
            return use_case(workspace, request)

        definition = types.Tool(
            name=name,
            title=title,
            description=" ".join(description.split()),
            input_schema=schema_of(signature["request"], "validation"),
            output_schema=schema_of(signature["return"], "serialization"),
            annotations=annotations,
            _meta={"anthropic/alwaysLoad": True} if always_load else None,
        )
        return cls(definition, run)

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def arguments(self) -> dict[str, dict[str, object]]:
        """The schema of each argument that is offered."""
        return dict(self.definition.input_schema["properties"])

    @property
    def only_reads(self) -> bool:
        return self.definition.annotations == READS

    @property
    def may_be_slow(self) -> bool:
        return self.definition.annotations in (ASKS_A_MODEL, RUNS_COMMANDS)

    def offering(self, arguments: dict[str, dict[str, object]]) -> Self:
        return self.redefined(input_schema=self.definition.input_schema | {"properties": arguments})

    def redefined(self, **fields: object) -> Self:
        return replace(self, definition=self.definition.model_copy(update=fields))


TERMINAL_EXEC = Tool.of(
    "terminal_exec",
    "Run a command",
    terminal_exec,
    RUNS_COMMANDS,
    """Run a shell command, with no stdin. Returns its output and test signals. A failure is
    stored, and brings past `lessons` and `fixes`.""",
)

TOOLS = (
    Tool.of(
        "reflexion_generate",
        "Reflect on a failure",
        generate,
        ASKS_A_MODEL,
        """Store a failure and its lesson. Give `task` and `error`, or `failureId`, with your
        `analysis`. On `needs_analysis`, send your answer to `prompt` as `analysis`.""",
        always_load=True,
    ),
    Tool.of(
        "reflexion_query",
        "Recall lessons",
        query,
        READS,
        """Call with the failing output, verbatim, before you retry. Returns past lessons and fixes,
        best first. If none, solve it, then call reflexion_generate.""",
        always_load=True,
    ),
    Tool.of(
        "reflexion_stats",
        "Count what was learned",
        stats,
        READS,
        """Counts of failures, lessons, repeats and tokens.""",
    ),
    Tool.of(
        "reflexion_patterns",
        "Find recurring themes",
        patterns,
        READS,
        """Recurring themes, for a retrospective. For one error, use reflexion_query.""",
    ),
    TERMINAL_EXEC,
    Tool.of(
        "reflexion_feedback",
        "Judge a lesson",
        feedback,
        ADDS,
        """Rate a recalled lesson or fix. `wrong` retires it, so use that only for false advice.""",
    ),
    Tool.of(
        "reflexion_start",
        "Begin a task",
        start,
        ADDS,
        """Begin a task that may take several tries. Returns lessons, and a `taskId` for
        reflexion_evaluate.""",
    ),
    Tool.of(
        "reflexion_evaluate",
        "Judge an attempt",
        evaluate,
        RUNS_COMMANDS,
        """Call after each attempt. If the task has no check, give `success` and `reason`. On
        `retry`, read `buffer`. On `escalate`, stop, and send `escalation`.""",
    ),
    Tool.of(
        "reflexion_review",
        "Review a plan",
        review,
        ASKS_A_MODEL,
        """Call before a costly plan. On `revise`, apply `corrections` and resend with `taskId`. On
        `needs_review`, also answer `prompt` in `review`. Else go ahead.""",
    ),
)


def tools_for(settings: Settings) -> list[Tool]:
    if settings.terminal:
        return list(TOOLS)
    return [_without_commands(tool) for tool in TOOLS if tool is not TERMINAL_EXEC]


def _without_commands(tool: Tool) -> Tool:
    """A model is not offered what would only be refused."""
    if tool.definition.annotations == RUNS_COMMANDS:
        tool = tool.redefined(annotations=ASKS_A_MODEL)
    return tool.offering(
        {name: each for name, each in tool.arguments.items() if name not in CHECK_ARGUMENTS}
    )
