"""Name a cluster in its members' own words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from reflexion.patterns.keywords import MAX_KEYWORDS, Vector, strongest
from reflexion.patterns.lessons import Lesson

MAX_PHRASE_WORDS = 4
THEME_WORDS = 3
# A theme takes in another phrase only if that weighs at least this share of its first.
MIN_SHARE_OF_FIRST = 0.35


def shared_keywords(lessons: Sequence[Lesson]) -> Vector:
    """The stems that hold a cluster together, strongest first, each with its weight."""
    weights: Vector = defaultdict(float)
    for lesson in lessons:
        for stem, weight in lesson.point.keywords.items():
            weights[stem] += weight
    holders = Counter(stem for lesson in lessons for stem in {w.stem for w in lesson.words})
    shared = {stem: w * holders[stem] for stem, w in weights.items() if holders[stem] > 1}
    weights = shared or weights
    return {stem: weights[stem] for stem in strongest(weights, MAX_KEYWORDS)}


def spell(stems: Vector, lessons: Sequence[Lesson]) -> tuple[str, ...]:
    """Each stem as the members most often write it."""
    spellings: dict[str, Counter[str]] = {stem: Counter() for stem in stems}
    for lesson in lessons:
        for word in lesson.words:
            if word.stem in spellings:
                spellings[word.stem][lesson.text[word.start : word.end].lower()] += 1
    return tuple(dict.fromkeys(counts.most_common(1)[0][0] for counts in spellings.values()))


def theme_of(stems: Vector, lessons: Sequence[Lesson]) -> str:
    """The one or two recurring phrases that cover the most weight, such as "Test coverage"."""
    spellings: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for lesson in lessons:
        for phrase, spelling in dict(_phrases(lesson, stems)).items():
            spellings[phrase][spelling] += 1
    scores = {
        phrase: sum(stems[stem] for stem in phrase) * counts.total() ** 0.5
        for phrase, counts in spellings.items()
        if counts.total() > 1 or len(phrase) == 1 or len(lessons) == 1
    }
    first, *others = sorted(scores, key=scores.__getitem__, reverse=True)
    theme = spellings[first].most_common(1)[0][0]
    for phrase in others:
        spelling = spellings[phrase].most_common(1)[0][0]
        if len(first) >= THEME_WORDS or scores[phrase] < MIN_SHARE_OF_FIRST * scores[first]:
            break
        if set(phrase).isdisjoint(first) and spelling not in theme:
            theme += f" and {spelling}" if theme.isascii() else f", {spelling}"
            break
    return theme[0].upper() + theme[1:]


def _phrases(lesson: Lesson, stems: Vector) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each run of keywords that no punctuation or long word interrupts, with its spelling."""
    for position, first in enumerate(lesson.words):
        phrase: tuple[str, ...] = ()
        end = first.start
        for word in lesson.words[position : position + MAX_PHRASE_WORDS]:
            gap = lesson.text[end : word.start]
            if (
                word.stem not in stems
                or word.stem in phrase
                or gap not in ("", " ", " to ", " of ")
            ):
                break
            phrase, end = (*phrase, word.stem), word.end
            yield phrase, " ".join(map(_uncapitalised, lesson.text[first.start : end].split()))


def _uncapitalised(word: str) -> str:
    """ "Test" becomes "test"; "CLI", "T-minus" and "TypeError" stay."""
    return word.lower() if word[1:2].islower() and word[1:].islower() else word
