"""What requests and results have in common, and how a bad argument is explained."""

import json
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, PydanticCustomError

from reflexion_store import InvalidInput
from reflexion_store.records import Model
from reflexion_store.redaction import redact, storable

MAX_TEXT_BYTES = 2 * 2**20

_TOO_LONG = "is over the limit of 2 MB per text. Send the part that holds the error"


def _is_too_long(text: str) -> bool:
    return len(text) > MAX_TEXT_BYTES or len(text.encode(errors="replace")) > MAX_TEXT_BYTES


def _within_limit(text: str) -> str:
    if _is_too_long(text):
        raise ValueError(_TOO_LONG)
    return storable(text)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty. Give it some text")
    return text


def _label(text: str) -> str:
    if len(text) > 200:
        raise ValueError("is over the limit of 200 characters. Use a shorter name")
    return redact(text.strip())


Text = Annotated[str, AfterValidator(_within_limit)]
FilledText = Annotated[Text, AfterValidator(_not_blank)]
Label = Annotated[FilledText, AfterValidator(_label)]
Share = Annotated[float, Field(ge=0, le=1)]
Cycle = Annotated[int, Field(ge=0, lt=2**31)]
Scope = Literal["project", "all"]

TEXT_OR_OBJECT = WithJsonSchema({"anyOf": [{"type": "object"}, {"type": "string"}]})
"""Stands in for a schema that a few words can tell, since every conversation pays for it."""


class Arguments(Model):
    """Named values from a caller, read as clients really send them."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, arguments: Mapping[str, object]) -> Self:
        """Raises `InvalidInput`, naming each bad argument."""
        try:
            return cls.model_validate(dict(arguments))
        except ValidationError as error:
            problems = dict.fromkeys(cls._explain(problem) for problem in error.errors()[:10])
            raise InvalidInput(" ".join(problems)) from None

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, arguments: object) -> object:
        """A null stands for an argument that was left out, as does an empty optional one."""
        if not isinstance(arguments, dict):
            return arguments
        optional = {to_camel(name) for name, f in cls.model_fields.items() if f.default is None}
        return {
            name: value
            for name, value in arguments.items()
            if value is not None and not (value == "" and to_camel(name) in optional)
        }

    @model_validator(mode="before")
    @classmethod
    def _no_long_text(cls, arguments: object) -> object:
        """Whatever its type, since some would search a text for a name or a number."""
        for name, value in arguments.items() if isinstance(arguments, dict) else ():
            if isinstance(value, str) and _is_too_long(value):
                raise PydanticCustomError("long_text", _TOO_LONG, {"argument": name})
        return arguments

    @classmethod
    def _explain(cls, problem: ErrorDetails) -> str:
        facts = problem.get("ctx", {})
        location = (*problem["loc"], *([facts["argument"]] if "argument" in facts else []))
        # A union adds the name of each type that it tried to the location.
        path = [str(part)[:60] for part in location if not str(part).startswith("<")]
        name = f"`{'.'.join(path)}`"
        match problem["type"]:
            case "missing":
                return f"{name} is required."
            case "extra_forbidden" if len(path) == 1:
                known = [to_camel(field) for field in cls.model_fields]
                if close := get_close_matches(path[0], known, 1):
                    return f"Unknown argument {name}. Did you mean `{close[0]}`?"
                return f"Unknown argument {name}. The arguments are {', '.join(known)}."
            case "extra_forbidden":
                return f"Unknown field {name}. Leave it out."
            case "less_than_equal":
                return f"{name} is over the limit of {facts['le']:.15g}. Give that or less."
            case "too_long":
                return f"{name} is over the limit of {facts['max_length']} items. Send fewer."
            case "value_error" | "long_text":
                reason = problem["msg"].removeprefix("Value error, ")
                return f"{name} {reason}." if path else f"{reason}."
        return f"{name}: {problem['msg']}."


class Request(Arguments):
    project: FilledText | None = Field(None, description="A name or path. Default: this one.")


class ScopedRequest(Request):
    scope: Scope = "project"


class WritingRequest(Request):
    role: Label | None = Field(None, description="Your role in the team, such as qa.")


class Result(Model):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    notes: list[str] = Field([], description="What was cut, skipped or degraded.")


def from_json_text(value: object) -> object:
    """Some clients send a list or an object as its JSON text."""
    if isinstance(value, str) and len(value) <= MAX_TEXT_BYTES and value.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def as_list(value: object) -> object:
    value = from_json_text(value)
    if isinstance(value, str):
        return [value] if value.strip() else []
    return value
