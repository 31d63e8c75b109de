"""Name a cluster in its members' own words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from reflexion.patterns.keywords import GENERIC_STEMS, MAX_KEYWORDS, Vector, strongest
from reflexion.patterns.lessons import Lesson
from reflexion.patterns.vocabulary import IMPERATIVES

Phrase: TypeAlias = tuple[str, ...]

MAX_PHRASE_WORDS = 4
JOINERS = ("", " ", " to ", " of ")
# How strong a second phrase must be, beside the first, to join a first of one word or of two.
MIN_SHARE_OF_FIRST = {1: 0.15, 2: 0.4}


def shared_keywords(lessons: Sequence[Lesson]) -> Vector:
    """The stems that hold a cluster together, strongest first, each with its weight."""
    holders = Counter(stem for lesson in lessons for stem in {word.stem for word in lesson.words})
    weights: Vector = defaultdict(float)
    for lesson in lessons:
        for stem, weight in lesson.point.keywords.items():
            weights[stem] += weight * holders[stem]
    shared = {stem: weight for stem, weight in weights.items() if holders[stem] > 1} or weights
    telling = {stem: shared[stem] for stem in shared if stem not in GENERIC_STEMS} or shared
    return {stem: telling[stem] for stem in strongest(telling, MAX_KEYWORDS)}


def spell(stems: Vector, lessons: Sequence[Lesson]) -> tuple[str, ...]:
    """Each stem as the members most often write it."""
    spellings: dict[str, Counter[str]] = {stem: Counter() for stem in stems}
    for lesson in lessons:
        for word in lesson.words:
            if word.stem in spellings:
                spellings[word.stem][lesson.text[word.start : word.end].lower()] += 1
    return tuple(dict.fromkeys(map(_commonest, spellings.values())))


def theme_of(stems: Vector, lessons: Sequence[Lesson]) -> str:
    """The one or two recurring phrases that carry the most weight, such as "Test coverage"."""
    spellings: dict[Phrase, Counter[str]] = defaultdict(Counter)
    for lesson in lessons:
        for phrase, spelling in dict(_phrases(lesson, stems)).items():
            spellings[phrase][spelling] += 1
    scores = {
        phrase: sum(stems[stem] for stem in phrase) * counts.total() ** 0.25
        for phrase, counts in spellings.items()
        if len(phrase) == 1 or counts.total() >= min(len(lessons), 2)
    }
    first, *others = sorted(scores, key=scores.__getitem__, reverse=True)
    theme = _commonest(spellings[first])
    least = MIN_SHARE_OF_FIRST.get(len(first), 1) * scores[first]
    for phrase in others:
        second = _commonest(spellings[phrase])
        if scores[phrase] > least and {*phrase}.isdisjoint(first) and second not in theme:
            theme += f" and {second}" if theme.isascii() else f", {second}"
            break
    return capitalised(theme)


def capitalised(text: str) -> str:
    """With a capital first letter, unless it opens with a name such as `package.json`."""
    opening = text.split(" ", 1)[0].replace("-", "").rstrip(",:")
    return text[0].upper() + text[1:] if opening.isalpha() and opening.islower() else text


def _commonest(spellings: Counter[str]) -> str:
    # "Coordination" names a subject better than "coordinate" does.
    return max(spellings, key=lambda spelling: (spelling not in IMPERATIVES, spellings[spelling]))


def _phrases(lesson: Lesson, stems: Vector) -> Iterator[tuple[Phrase, str]]:
    """Each unbroken run of keywords, with its spelling."""
    for position, first in enumerate(lesson.words):
        phrase: Phrase = ()
        end = first.start
        for word in lesson.words[position : position + MAX_PHRASE_WORDS]:
            gap = lesson.text[end : word.start]
            if word.stem not in stems or word.stem in phrase or gap not in JOINERS:
                break
            phrase, end = (*phrase, word.stem), word.end
            yield phrase, " ".join(map(_uncapitalised, lesson.text[first.start : end].split()))


def _uncapitalised(word: str) -> str:
    """Lower the capital of a plain word, but keep those of CLI, T-minus and TypeError."""
    return word.lower() if word[1:2].islower() and word[1:].islower() else word
