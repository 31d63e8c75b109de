"""What comes from a caller: how it is read, refused, redacted and cut."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from datetime import timedelta
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, PydanticCustomError

from reflexion.text.ci import failed_part
from reflexion.text.clean import storable
from reflexion.text.redact import redact, secrets_in, secrets_of
from reflexion.text.regex import regex
from reflexion.text.shorten import shorten
from reflexion_store import InvalidInput
from reflexion_store.records import Analysis, Model

if TYPE_CHECKING:
    from reflexion.terminal.commands.private import Passage

MAX_TEXT_BYTES = 2 * 2**20
MAX_DAYS = 36_500

_DAYS = {"": 1, "h": 1 / 24, "d": 1, "w": 7, "mo": 30, "y": 365}
_DAYS |= {"hours": 1 / 24, "days": 1, "weeks": 7, "months": 30, "years": 365}
_TOO_LONG = "is over the limit of 2 MB per text. Send the part that holds the error"

LIMITS = {"error": 8000, "stackTrace": 5000, "code": 5000, "previousAttempts": 500, "command": 1000}
"""Characters kept of a field. With these, a prompt stays under 30,000 characters."""
DEFAULT_LIMIT = 2000

LESSONS_TAG, RULES_TAG = "reflexion-lessons", "reflexion-rules"
"""They wrap what Reflexion puts into an agent's context, so that an echo of it is recognised."""

_OWN_OUTPUT = regex(
    rf"<({LESSONS_TAG}|{RULES_TAG})[ >](?s:.{{0,3000}}?)</\1>"
    r'|\{\s*+"notes":\s*+\[[^{}]{0,2000}?"applicableLessons":(?s:.{0,6000}?)"semantic": ?\w+\s*\}'
)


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


class Conflict(InvalidInput):
    """Going on would undo work that the caller has not seen."""

    def __init__(self, message: str, *, consent: Mapping[str, object] | None = None) -> None:
        super().__init__(message)
        self.consent = consent
        """The arguments with which the same call goes on regardless, if any do."""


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
        given = {name: value for name, value in arguments.items() if value is not None}
        if "" not in given.values():
            return given
        optional = {to_camel(name) for name, f in cls.model_fields.items() if f.default is None}
        return {k: v for k, v in given.items() if v != "" or to_camel(k) not in optional}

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
    project: FilledText | None = Field(None, description="Default: this one.")


class ScopedRequest(Request):
    scope: Scope = "project"


class WritingRequest(Request):
    role: Label | None = None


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


CALLERS_SECRETS: ContextVar[Sequence[str]] = ContextVar("secrets", default=())
"""Those in the environment of a process that this one works for."""
OWN_SECRETS: ContextVar[Sequence[str] | None] = ContextVar("own secrets", default=None)
"""Those in ours, for long work that would otherwise look for them again with every text."""


class Intake:
    """Takes in texts that belong together: a secret that one of them labels leaves them all.

    So does what a command among them writes into a secret file. A caller that knows the command's
    folder passes, as `private`, what it writes into any other private file.
    """

    def __init__(
        self, *texts: str | None, known: Sequence[str] = (), private: Iterable["Passage"] = ()
    ) -> None:
        # The server lists its tools without loading the terminal.
        from reflexion.terminal.commands.private import secret_passages

        own = OWN_SECRETS.get()
        self._known = [
            *known,
            *CALLERS_SECRETS.get(),
            *(secrets_of(os.environ) if own is None else own),
        ]
        self._known += [secret for text in texts if text for secret in secrets_in(text)]
        self._private = [*private, *(e for text in texts if text for e in secret_passages(text))]
        self._known += [value for passage in self._private for value in passage.values]
        self._cut: dict[str, int] = {}
        self.remarks: list[str] = []
        """What else was not taken as it was given."""

    @property
    def notes(self) -> list[str]:
        cuts = [f"`{name}` was cut to {limit:,} characters." for name, limit in self._cut.items()]
        return cuts + self.remarks

    def clean(self, text: str) -> str:
        from reflexion.terminal.commands.private import secret_passages, without

        text = without({*self._private, *secret_passages(text)}, text)
        return redact(storable(text), known=self._known)

    def keep(self, name: str, text: str | None) -> str:
        if not text:
            return ""
        if name == "error":
            text = failed_part(text)
        # Redaction comes first, because a cut could part a secret from its label.
        text = self.clean(text).strip()
        limit = LIMITS.get(name, DEFAULT_LIMIT)
        if len(text) <= limit:
            return text
        self._cut[name] = limit
        return shorten(text, limit)

    def keep_attempts(self, attempts: Sequence[str]) -> list[str]:
        return [self.keep("previousAttempts", attempt) for attempt in attempts if attempt.strip()]

    def keep_analysis(self, analysis: Analysis) -> Analysis:
        return Analysis(
            why_it_failed=self.keep("whyItFailed", analysis.why_it_failed),
            root_cause=analysis.root_cause,
            lesson=self.keep("lesson", analysis.lesson),
            next_time_approach=self.keep("nextTimeApproach", analysis.next_time_approach),
            confidence=analysis.confidence,
        )


def without_own_output(text: str) -> str:
    """Recalled lessons that are echoed in an error must not be learned as part of it."""
    return _OWN_OUTPUT.sub("", text)


def read_duration(value: object) -> timedelta:
    """Such as `12h`, `7d`, `2w`, `6mo` or `1y`. A bare number is days."""
    if isinstance(value, timedelta):
        return value
    found = re.fullmatch(r"(\d{1,9}(?:\.\d{1,20})?) ?([a-z]*)", str(value).strip().lower())
    if not found or found[2] not in _DAYS:
        raise ValueError(
            f"is {str(value)[:40]!r}. Give a number and a unit, such as 90d, 6mo or 1y"
        )
    if (days := float(found[1]) * _DAYS[found[2]]) > MAX_DAYS:
        raise ValueError(f"is over the limit of {MAX_DAYS} days. Give that or less")
    return timedelta(days=days)


Duration = Annotated[timedelta, BeforeValidator(read_duration), WithJsonSchema({"type": "number"})]
