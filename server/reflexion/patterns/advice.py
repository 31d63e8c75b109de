"""Pick, from what the members say, the advice that speaks best for a cluster."""

import re
from collections.abc import Iterator, Sequence

from reflexion.patterns.keywords import Vector
from reflexion.patterns.lessons import Lesson
from reflexion.patterns.vocabulary import IMPERATIVES
from reflexion.patterns.words import tidy, words_of

LONG_CHARS = 240
SHORT_WORDS = 5
STATEMENT_WEIGHT = 0.4
HINDSIGHT_WEIGHT = 0.7

_SENTENCE_END = re.compile(r"(?<=[a-z)`'\"]{2}[.!?]) (?=[A-Z])|(?<=[。！？])|\n")
_CLAUSE_START = re.compile(r"(?:^|[—–;:]|, | - ) ?([a-z']+) (?!of |is |are )")
_OBLIGATION = re.compile(r"\b(?:should|must|needs?|ought to|have to|next time|i will)\b")
_HINDSIGHT = re.compile(r"\b(?:should|could)(?: not|n't)? have (?:\w+ed|been|\w+en|run|done)\b")


def suggest_lesson(stems: Vector, lessons: Sequence[Lesson]) -> str:
    """The sentence that is most on the theme and most like an instruction. Ties go to the first."""
    best = max(_sentences(lessons), key=lambda sentence: _merit(sentence, stems))
    opening = best.split(" ", 1)[0]
    return best[0].upper() + best[1:] if opening.isalpha() and opening.islower() else best


def _sentences(lessons: Sequence[Lesson]) -> Iterator[str]:
    for lesson in lessons:
        advice = min(tidy(observation.advice) for observation in lesson.observations[-1:])
        for text in (lesson.text, advice):
            # A short text stays whole: its second sentence often leans on its first.
            parts = [text] if len(text) <= LONG_CHARS else _SENTENCE_END.split(text)
            yield from (" ".join(part.split()) for part in parts if part.strip())


def _merit(sentence: str, stems: Vector) -> float:
    found = {word.stem for word in words_of(sentence)}
    coverage = sum(weight for stem, weight in stems.items() if stem in found) / sum(stems.values())
    brevity = min(1.0, LONG_CHARS / len(sentence)) * min(1.0, len(found) / SHORT_WORDS) ** 0.5
    return (coverage + 0.2) * brevity * _directness(sentence.lower())


def _directness(sentence: str) -> float:
    if _HINDSIGHT.search(sentence):
        return HINDSIGHT_WEIGHT
    if _OBLIGATION.search(sentence) or not IMPERATIVES.isdisjoint(_CLAUSE_START.findall(sentence)):
        return 1.0
    return STATEMENT_WEIGHT
