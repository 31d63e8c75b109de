"""Pick, from what the members say, the advice that speaks best for a cluster."""

import re
from collections.abc import Iterator, Sequence

from reflexion.patterns.keywords import Vector
from reflexion.patterns.lessons import Lesson
from reflexion.patterns.naming import capitalised
from reflexion.patterns.vocabulary import IMPERATIVES
from reflexion.patterns.words import Reader, tidy

LONG_CHARS = 240
SHORT_WORDS = 4
OFF_THEME_MERIT = 0.1
OUTSKIRTS_PENALTY = 0.3
STATEMENT_WEIGHT = 0.2
HINDSIGHT_WEIGHT = 0.5

_SENTENCE_END = re.compile(r"(?<=[a-z)`'\"]{2}[.!?]) (?=[A-Z])|(?<=[。！？])|\n")
# In "Test coverage is low", the verb that follows shows that "test" was not one.
_STATES = "is|are|was|were|has|can|fails|failed|helps|improves|makes|means|prevents|reduces"
_CLAUSE_START = re.compile(rf"(?:^|[—–;:]|, | - ) ?([a-z']+) (?!of |(?:\w+ )?(?:{_STATES}) )")
_OBLIGATION = re.compile(r"\b(?:should|must|needs?|ought to|have to|next time|i will|to fix)\b")
_HINDSIGHT = re.compile(r"\b(?:should|could)(?: not|n't)? have (?:\w+ed|been|\w+en|run|done)\b")


def suggest_lesson(stems: Vector, lessons: Sequence[Lesson], reader: Reader) -> str:
    """The passage that is most on the theme, most like an instruction and most central."""
    merits = (
        (_merit(passage, stems, reader) * (1 - OUTSKIRTS_PENALTY * rank / len(lessons)), passage)
        for rank, lesson in enumerate(lessons)
        for passage in _passages(lesson)
    )
    return capitalised(max(merits)[1])


def _passages(lesson: Lesson) -> Iterator[str]:
    for text in {lesson.text, *map(tidy, {each.advice for each in lesson.observations})}:
        # A short text stays whole, since its second sentence often leans on its first.
        parts = [text] if len(text) <= LONG_CHARS else _SENTENCE_END.split(text)
        yield from (" ".join(part.split()) for part in parts if part.strip())


def _merit(passage: str, stems: Vector, reader: Reader) -> float:
    found = set(reader.stems(passage))
    coverage = sum(weight for stem, weight in stems.items() if stem in found) / sum(stems.values())
    length = min(1.0, LONG_CHARS / len(passage)) * min(1.0, len(found) / SHORT_WORDS)
    return (OFF_THEME_MERIT + coverage) * length * _directness(passage.lower())


def _directness(passage: str) -> float:
    if _HINDSIGHT.search(passage):
        return HINDSIGHT_WEIGHT
    if _OBLIGATION.search(passage) or not IMPERATIVES.isdisjoint(_CLAUSE_START.findall(passage)):
        return 1.0
    return STATEMENT_WEIGHT
