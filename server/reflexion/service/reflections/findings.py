"""An analysis as a caller gives it: an object with the five findings, or a model's reply."""

from typing import Annotated

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator

from reflexion.service.messages import Arguments, FilledText, Share, Text, from_json_text
from reflexion_prompts import parse_analysis, read_confidence, read_root_cause
from reflexion_store.records import UNSTATED_CONFIDENCE, Analysis, RootCause


class Findings(Arguments):
    why_it_failed: Text = ""
    root_cause: RootCause = RootCause.OTHER
    lesson: FilledText = Field(description="One general principle.")
    next_time_approach: Text = Field("", description="Concrete steps.")
    confidence: Share = UNSTATED_CONFIDENCE

    @field_validator("root_cause", mode="before")
    @classmethod
    def _any_spelling(cls, value: object) -> object:
        return read_root_cause(value) if isinstance(value, str) else value

    @field_validator("confidence", mode="before")
    @classmethod
    def _any_notation(cls, value: object) -> object:
        share = read_confidence(value) if isinstance(value, str) else None
        return value if share is None else share


def text_or_object(value: object) -> str:
    """Chooses a union's branch by type, so that an error speaks of that branch alone."""
    return "<text>" if isinstance(value, str) else "<object>"


GivenAnalysis = Annotated[
    Annotated[Findings, Tag("<object>")] | Annotated[Text, Tag("<text>")],
    Discriminator(text_or_object),
    BeforeValidator(from_json_text),
]


def read_given(analysis: Findings | str) -> Analysis | None:
    """None for a reply that holds no lesson."""
    if isinstance(analysis, str):
        return parse_analysis(analysis)
    return Analysis.model_validate(analysis.model_dump())
