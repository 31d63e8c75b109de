"""JSON Schemas that are short, since a model pays for them in every conversation."""

from typing import Literal

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

_UNSAID = ("$ref", "minimum", "exclusiveMaximum", "maxItems")
"""No sensible call meets these bounds, and a refusal names them."""


class _Plain(GenerateJsonSchema):
    """No titles and no docstrings. An optional argument is left out, so it needs no null."""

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
