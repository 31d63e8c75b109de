"""A review as a caller gives it: an object with the findings, or a model's reply."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from reflexion.service.messages import Arguments, FilledText, Text, from_json_text
from reflexion.service.reflections.findings import text_or_object
from reflexion_prompts import Judgement, parse_review, read_priority, read_verdict
from reflexion_prompts.review import MAX_CORRECTIONS
from reflexion_store.records import GateVerdict, Priority


class GivenCorrection(Arguments):
    target_agent: Text = ""
    issue: FilledText
    recommendation: Text = ""
    priority: Priority = Priority.MEDIUM

    @field_validator("priority", mode="before")
    @classmethod
    def _any_spelling(cls, value: object) -> object:
        return read_priority(value) if isinstance(value, str) else value


class Answer(Arguments):
    verdict: GateVerdict
    reasoning: Text = ""
    corrections: Annotated[
        list[GivenCorrection], Field(max_length=MAX_CORRECTIONS), BeforeValidator(from_json_text)
    ] = []

    @field_validator("verdict", mode="before")
    @classmethod
    def _approved_or_revise(cls, value: object) -> GateVerdict:
        if verdict := read_verdict(str(value)):
            return verdict
        raise ValueError("must be approved or revise")

    @model_validator(mode="after")
    def _says_why(self) -> Self:
        if self.verdict is GateVerdict.REVISE and not (self.corrections or self.reasoning.strip()):
            raise ValueError(
                "says revise, but not what. Add `corrections`: [{issue, recommendation, priority}]"
            )
        return self


GivenReview = Annotated[
    Annotated[Answer, Tag("<object>")] | Annotated[Text, Tag("<text>")],
    Discriminator(text_or_object),
    BeforeValidator(from_json_text),
]


def read_answer(review: Answer | str) -> Judgement | None:
    """None for a reply that holds no clear verdict."""
    if isinstance(review, str):
        return parse_review(review)
    return Judgement.model_validate(review.model_dump())
