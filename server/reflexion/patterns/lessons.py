"""The distinct lessons among some observations."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from reflexion.patterns.groups import Group
from reflexion.patterns.keywords import keyword_vectors
from reflexion.patterns.meanings import meanings_of
from reflexion.patterns.records import Embed, Observation
from reflexion.patterns.words import Reader, tidy


@dataclass(frozen=True, slots=True)
class Lesson:
    """A text, and every observation of it. Its `point` is a group of one."""

    text: str
    point: Group
    observations: list[Observation]


def read_lessons(
    observations: Iterable[Observation], reader: Reader, embed: Embed | None
) -> list[Lesson]:
    """One lesson for each text that says something, in an order that the input's cannot sway."""
    by_text = defaultdict(list)
    for observation in sorted(observations):
        by_text[tidy(observation.lesson)].append(observation)
    texts = [text for text in sorted(by_text) if _says_something(text, reader)]
    roles = {observation.role for same in by_text.values() for observation in same}
    vectors = keyword_vectors(texts, roles, reader)
    meanings = meanings_of(texts, embed) if embed and texts else [None] * len(texts)
    return [
        Lesson(text, Group([position], vector, meaning), by_text[text])
        for position, (text, vector, meaning) in enumerate(
            zip(texts, vectors, meanings, strict=True)
        )
    ]


def _says_something(text: str, reader: Reader) -> bool:
    # A name alone, such as `NullPointerException`, is shared by any number of unrelated causes.
    return len(reader.stems(text)) >= (1 if " " in text else 2)
