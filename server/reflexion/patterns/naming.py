"""Name a cluster, and pick the advice that speaks best for it, in its members' own words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from reflexion.patterns.cluster import Group, Wording
from reflexion.patterns.words import (
    GENERIC_STEMS,
    IMPERATIVES,
    Reader,
    Vector,
    Word,
    strongest,
    tidy,
)

Phrase: TypeAlias = tuple[str, ...]

MAX_PHRASE_WORDS = 4
JOINERS = ("", " ", " to ", " of ")
# How strong a second phrase must be, beside the first, to join a first of one word or of two.
MIN_SHARE_OF_FIRST = {1: 0.15, 2: 0.4}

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


def shared_keywords(lessons: Sequence[Wording]) -> Vector:
    """The stems that hold a cluster together, strongest first, each with its weight."""
    holders = Counter(stem for lesson in lessons for stem in lesson.point.keywords)
    totals = Group.union(lesson.point for lesson in lessons).keywords
    weights = {stem: total * holders[stem] for stem, total in totals.items()}
    shared = {stem: weight for stem, weight in weights.items() if holders[stem] > 1} or weights
    telling = {stem: shared[stem] for stem in shared if stem not in GENERIC_STEMS} or shared
    return {stem: telling[stem] for stem in strongest(telling)}


def name_of(
    stems: Vector, lessons: Sequence[Wording], reader: Reader
) -> tuple[str, tuple[str, ...]]:
    """A theme, and each stem as the members most often write it."""
    spellings: dict[Phrase, list[str]] = defaultdict(list)
    for lesson in lessons:
        words = list(reader.find(stems, lesson.text))
        for phrase, spelling in dict(_phrases(lesson.text, words)).items():
            spellings[phrase].append(spelling)
    keywords = dict.fromkeys(_commonest(spellings[(stem,)]).lower() for stem in stems)
    recurring = {
        phrase: each
        for phrase, each in spellings.items()
        if len(phrase) == 1 or len(each) >= min(len(lessons), 2)
    }
    return _theme(stems, recurring), tuple(keywords)


def suggest_lesson(stems: Vector, lessons: Sequence[Wording], reader: Reader) -> str:
    """The passage that is most on the theme, most like an instruction and most central."""
    merits = (
        (_merit(passage, stems, reader) * (1 - OUTSKIRTS_PENALTY * rank / len(lessons)), passage)
        for rank, lesson in enumerate(lessons)
        for passage in _passages(lesson)
    )
    return _capitalised(max(merits)[1])


def _theme(stems: Vector, spellings: Mapping[Phrase, list[str]]) -> str:
    """The one or two phrases that carry the most weight, such as "Test coverage and quality"."""
    scores = {
        phrase: sum(stems[stem] for stem in phrase) * len(each) ** 0.25
        for phrase, each in spellings.items()
    }
    first, *others = sorted(scores, key=scores.__getitem__, reverse=True)
    theme = _commonest(spellings[first])
    least = MIN_SHARE_OF_FIRST.get(len(first), 1) * scores[first]
    for phrase in others:
        if scores[phrase] > least and {*phrase}.isdisjoint(first):
            second = _commonest(spellings[phrase])
            if second not in theme:
                joiner = " and " if (theme + second).isascii() else ", "
                return _capitalised(theme + joiner + second)
    return _capitalised(theme)


def _capitalised(text: str) -> str:
    """The text with a capital first letter, unless it opens with a name like `package.json`."""
    opening = text.split(" ", 1)[0].replace("-", "").rstrip(",:")
    return text[0].upper() + text[1:] if opening.isalpha() and opening.islower() else text


def _commonest(spellings: list[str]) -> str:
    counts = Counter(map(str.lower, spellings))
    # "Coordination" names a subject better than "coordinate" does.
    best = max(counts, key=lambda spelling: (spelling not in IMPERATIVES, counts[spelling]))
    written = next(spelling for spelling in spellings if spelling.lower() == best)
    return " ".join(map(_uncapitalised, written.split()))


def _phrases(text: str, words: Sequence[Word]) -> Iterator[tuple[Phrase, str]]:
    """Each unbroken run of the words, with its spelling."""
    for position, first in enumerate(words):
        phrase: Phrase = ()
        end = first.start
        for word in words[position : position + MAX_PHRASE_WORDS]:
            if word.stem in phrase or text[end : word.start] not in JOINERS:
                break
            phrase, end = (*phrase, word.stem), word.end
            yield phrase, text[first.start : end]


def _uncapitalised(word: str) -> str:
    """Lower the capital of a plain word, but keep those of CLI, T-minus and TypeError."""
    return word.lower() if word[1:2].islower() and word[1:].islower() else word


def _passages(lesson: Wording) -> Iterator[str]:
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
