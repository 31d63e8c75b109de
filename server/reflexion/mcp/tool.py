"""A tool: what a client is told about it, and how a call reaches its use case."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from mcp import types

from reflexion.mcp.schemas import schema_of
from reflexion.service.evidence.commands import OnOutput
from reflexion.service.messages import Result
from reflexion.service.workspace import Workspace

READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
ASKS_A_MODEL = ADDS.model_copy(update={"open_world_hint": True})
RUNS_COMMANDS = ASKS_A_MODEL.model_copy(update={"destructive_hint": True})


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
