"""What each tool is made from: a use case and a few words. `make docs` writes `definitions/`.

Words and schemas are short, since a model pays for them in every conversation.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from mcp import types
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from reflexion.mcp.effects import ADDS, ASKS_A_MODEL, READS, RUNS_COMMANDS
from reflexion.service.admin.lifecycle import feedback
from reflexion.service.advice.recall import query
from reflexion.service.base.arguments import Result
from reflexion.service.base.workspace import Workspace
from reflexion.service.gates.review import review
from reflexion.service.lessons.generate import generate
from reflexion.service.lessons.patterns import patterns
from reflexion.service.runs.execute import OnOutput, terminal_exec
from reflexion.service.sessions.remember import remember
from reflexion.service.stats.totals import stats
from reflexion.service.tasks.evaluate import evaluate
from reflexion.service.tasks.start import start

_UNSAID = ("$ref", "minimum", "exclusiveMaximum", "maxItems")
"""No sensible call meets these bounds, and a refusal names them."""


@dataclass(frozen=True)
class Source:
    name: str
    title: str
    use_case: Callable[..., Result]
    """Its signature, `(workspace, request) -> result`, gives the schemas."""
    annotations: types.ToolAnnotations
    description: str
    always_load: bool = False
    """Without it, Claude Code shows the model only the name, until it asks for more."""

    def definition(self) -> types.Tool:
        signature = inspect.get_annotations(self.use_case)
        return types.Tool(
            name=self.name,
            title=self.title,
            description=" ".join(self.description.split()),
            input_schema=schema_of(signature["request"], "validation"),
            output_schema=schema_of(signature["return"], "serialization"),
            annotations=self.annotations,
            _meta={"anthropic/alwaysLoad": True} if self.always_load else None,
        )

    def run(
        self, workspace: Workspace, arguments: dict[str, object], on_output: OnOutput
    ) -> Result:
        streams = "on_output" in inspect.get_annotations(self.use_case)
        return workspace.call(self.use_case, arguments, *([on_output] if streams else []))


SOURCES = (
    Source(
        "reflexion_generate",
        "Reflect on a failure",
        generate,
        ASKS_A_MODEL,
        """Store a failure and its lesson. Give `task` and `error`, or `failureId`, with your
        `analysis`. On `needs_analysis`, send your answer to `prompt` as `analysis`.""",
        always_load=True,
    ),
    Source(
        "reflexion_query",
        "Recall lessons",
        query,
        READS,
        """Call with the failing output, verbatim, before you retry. Returns past lessons and fixes,
        best first. If none, solve it, then call reflexion_generate.""",
        always_load=True,
    ),
    Source(
        "reflexion_remember",
        "Keep the user's rule",
        remember,
        ADDS,
        """Keep a standing rule that the user stated. With `before`, it is told at that act.""",
        always_load=True,
    ),
    Source(
        "reflexion_stats",
        "Count what was learned",
        stats,
        READS,
        """What advice saved, and counts of failures and lessons.""",
    ),
    Source(
        "reflexion_patterns",
        "Find recurring themes",
        patterns,
        READS,
        """Recurring themes, for a retrospective. For one error, use reflexion_query.""",
    ),
    Source(
        "terminal_exec",
        "Run a command",
        terminal_exec,
        RUNS_COMMANDS,
        """Run a shell command, with no stdin. Returns its output and test signals. A failure is
    stored, and brings past `lessons` and `fixes`.""",
    ),
    Source(
        "reflexion_feedback",
        "Judge a lesson",
        feedback,
        ADDS,
        """Rate a recalled lesson or fix. `wrong` retires it, so use that only for false advice.""",
    ),
    Source(
        "reflexion_start",
        "Begin a task",
        start,
        ADDS,
        """Begin a task that may take several tries. Returns lessons, and a `taskId` for
        reflexion_evaluate.""",
    ),
    Source(
        "reflexion_evaluate",
        "Judge an attempt",
        evaluate,
        RUNS_COMMANDS,
        """Call after each attempt. If the task has no check, give `success` and `reason`. On
        `retry`, read `buffer`. On `escalate`, stop, and send `escalation`.""",
    ),
    Source(
        "reflexion_review",
        "Review a plan",
        review,
        ASKS_A_MODEL,
        """Call before a costly plan. On `revise`, apply `corrections` and resend with `taskId`. On
        `needs_review`, also answer `prompt` in `review`. Else go ahead.""",
    ),
)


class _Plain(GenerateJsonSchema):
    """Makes schemas with no titles or docstrings, and no null for an optional argument."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        if self.mode == "validation":
            return self.generate_inner(schema["schema"])
        return super().nullable_schema(schema)

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        described = super().default_schema(schema)
        if self.mode == "serialization" or described.get("default") in (None, [], ""):
            described.pop("default", None)
        return described

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}


def schema_of(
    model: type[BaseModel], mode: Literal["validation", "serialization"]
) -> JsonSchemaValue:
    """One object schema with no `$ref`, which some clients cannot follow."""
    schema = model.model_json_schema(mode=mode, schema_generator=_Plain)
    definitions = {name: _bare(each) for name, each in schema.pop("$defs", {}).items()}

    def inline(node: JsonSchemaValue) -> JsonSchemaValue:
        if reference := node.get("$ref"):
            node = definitions[reference.rpartition("/")[2]] | node
        return {key: visit(value) for key, value in node.items() if key not in _UNSAID}

    def visit(value: object) -> object:
        if isinstance(value, list):
            return [visit(item) for item in value]
        return inline(value) if isinstance(value, dict) else value

    return inline(_bare(schema))


def _bare(schema: JsonSchemaValue) -> JsonSchemaValue:
    # `additionalProperties: false` would make a strict client refuse the snake_case spellings.
    dropped = ("title", "description", "additionalProperties")
    return {key: value for key, value in schema.items() if key not in dropped}
