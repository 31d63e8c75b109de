"""The genome: a file that sets how a loop behaves."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from reflexion.service.documents import read_object
from reflexion.service.messages import Arguments, FilledText, Text, as_list
from reflexion_store import InvalidInput
from reflexion_store.records import Escalation

AttemptCount = Annotated[int, Field(ge=1, le=10_000)]

_REMEDY = 'A genome looks like {"maxAttempts": 3, "bufferCap": 4000, "escalation": ["abandon"]}.'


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


def load_genome(file: Path | str | None) -> Genome:
    """With no file, the defaults."""
    if file is None:
        return Genome()
    found = read_object(Path(file), remedy=_REMEDY)
    try:
        return Genome.parse(found)
    except InvalidInput as error:
        raise InvalidInput(f"{file} is not a valid genome. {error} {_REMEDY}") from None
