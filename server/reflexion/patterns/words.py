"""Split a lesson into the words that carry its subject, and weigh them by TF-IDF."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

from reflexion.text.stem import stemmer_for


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = _words("""
    about above across after again against all almost along alongside already also although always
    among and another any anything are aren around because been before being below between beyond
    both but can cannot could couldn did didn does doesn doing don done down during each either
    else enough etc even ever every everything few for from further had hadn has hasn have haven
    having her here him his how however instead into isn its itself just least less let like many
    may might more most much must neither never non nor not nothing now off often once one only
    onto other others otherwise our ours out over own per post pre quite rather really same shall
    she should shouldn since some something still such than that the their theirs them themselves
    then there therefore these they this those though three through thus too toward towards two
    under unless until upon very via was wasn were weren what whatever when whenever where whether
    which while who whom whose why will with within without won would wouldn yet you your yours

    aber als auch auf aus bei beim das dass dem den der des die durch ein eine einem einen einer für
    immer ist mit nach nicht oder sich sind sollte über und vom von vor wenn werden wird zum zur

    antes cada como con cuando debe del después entre esta este las los más para pero por que
    siempre sin sobre una uno com das depois dos mais não quando sem sempre uma

    après aux avant avec ces chaque dans doit est faut les mais par pas plus pour qui sans sont sur
    toujours une

    без всегда для если или как когда надо нужно перед после при что чтобы это
""")
"""English, then the commonest of German, Spanish and Portuguese, French, and Russian."""

GENERIC_WORDS = _words("""
    able actual actually add additionally allow apply approach avoid bad become begin benefit best
    better big bring careful carefully case catch caught cause change check clear clearly code come
    complete confirm consider correct correctly create critical current different directly due
    earlier early easier easy effective enable ensure especially essential explicit explicitly fail
    failure false fast faster find first fix follow found full function future get give given good
    great happen help high higher immediately implementation important improve include incorrect
    incorrectly increase issue keep key know large last late later lead learn led lesson long look
    low lower made main major make matter mean mistake multiple necessary need new next possible
    prefer prevent problem proper properly provide put raise reduce remember require result return
    right run save see set show simple single small specific start step sure take thing time true
    try use useful value want way well work wrong
""")
"""Advice on any subject is made of these, so sharing them is weak evidence of one theme."""

TEST_NOISE = _words("""
    assertionerror assertionfailederror bar baz comparisonfailure expected foo
""")
"""Any failed test may say these, whatever its cause."""

IMPERATIVES = _words("""
    accept activate add agree align allow always apply ask assert assume avoid batch begin build
    call catch check choose clean clear close commit communicate compare configure confirm consider
    convert coordinate create declare define delete derive disable do document don't draft enable
    encourage ensure escape establish fix flag follow give guard handle import include inspect
    install invest involve isolate keep let limit list look make match measure mock monitor move
    never notify pair pass pin plan prefer prescribe prioritize put raise read rebuild record
    refresh regenerate reinstall remove rename replace reproduce rerun reset resolve restart retry
    reuse review rotate run sanitize save schedule search send separate set share ship specify split
    start stop store switch sync take talk tell test track treat trust try update upgrade use
    validate verify wait wrap write
""")
"""Words with which an instruction commonly opens."""

ABBREVIATIONS = {
    short + plural: word
    for short, word in {
        "app": "application",
        "auth": "authentication",
        "config": "configuration",
        "dep": "dependency",
        "dir": "directory",
        "doc": "document",
        "env": "environment",
        "impl": "implementation",
        "infra": "infrastructure",
        "param": "parameter",
        "repo": "repository",
    }.items()
    for plural in ("", "s")
}


MAX_LESSON_CHARS = 1000
MIN_LETTERS = 3
MAX_LETTERS = 40
MAX_KEYWORDS = 10

# Thai, Lao, Han, katakana and Hangul, whose words cannot be found by spaces alone.
_UNSPACED = "\u0e00-\u0eff\u3400-\u9fff\u30a1-\u30fa\u30fc\uac00-\ud7af"
_HIRAGANA = "\u3040-\u309f"  # mostly grammar, so it serves as a space
_VOWEL_SIGNS = "\u0300-\u036f\u0900-\u0963\u0980-\u0dff"  # `\w` leaves these out
_LETTERS = rf"(?:[^\W{_UNSPACED}{_HIRAGANA}]++|[{_VOWEL_SIGNS}])++"
_TOKEN = re.compile(rf"(?P<unspaced>[{_UNSPACED}]+)|{_LETTERS}(?:[-.]{_LETTERS})*")
_PART = re.compile(r"[^-]+")
_CHINESE_PARTICLES = str.maketrans(dict.fromkeys("的了是在和与把被都也就请", " "))
_FRAME = re.compile(r'\s*(?:at [^\s(]+\(|at .*:\d+\)?$|File ".*", line \d)')
_REFERENCE = re.compile(r"^(?:L|#)\d+(?::| [-–—]) | \((?:L|#)\d+\)")
_COMPARED_VALUES = re.compile(r"[Ee]xpected(?: same)?: ?<.*")
_ASIDE = re.compile(r"—| [-–]{1,2} |; ")

Vector: TypeAlias = dict[str, float]
"""Weights by stem."""

# In a store of four lessons on testing, plain IDF would find "test" worthless. So rarity is
# judged as if the store held this many more lessons on other subjects, and is kept within
# bounds, lest the commonest mistake of a large store vanish for being common.
BACKGROUND_LESSONS = 100
MIN_IDF = 1.5
MAX_IDF = 4.2

GENERIC_WEIGHT = 0.35
ASIDE_WEIGHT = 0.6  # after a dash or a semicolon, a lesson tends to give its reasons
REPEAT_EXPONENT = 0.3  # a word said ten times counts double

# A word that no other lesson has cannot link two lessons. It only tells how much else a lesson
# is about, so it may not crowd out the words that can.
UNSHARED_WEIGHT = 0.85
MAX_UNSHARED = 4


class Word(NamedTuple):
    stem: str
    start: int
    end: int
    """The parts of a compound such as "sign-off" all have the span of the whole."""


def tidy(lesson: str) -> str:
    """The opening of a lesson, without stack frames or cross-references such as "(L12)"."""
    lines = lesson[: 8 * MAX_LESSON_CHARS].splitlines()
    kept = (" ".join(line.split()) for line in lines if not _FRAME.match(line[:MAX_LESSON_CHARS]))
    text = "\n".join(dict.fromkeys(filter(None, kept)))
    if len(text) > MAX_LESSON_CHARS:
        text = text[:MAX_LESSON_CHARS].rsplit(" ", 1)[0] + "…"
    return unicodedata.normalize("NFC", _REFERENCE.sub("", text))


class Reader:
    """Finds the words that can be keywords. It remembers what it has read, so use one per job."""

    def __init__(self) -> None:
        self._english = stemmer_for("english")
        self._russian = stemmer_for("russian")
        self._words_in = cache(self._parse)
        self.stems = cache(self._read)

    def _read(self, text: str) -> tuple[str, ...]:
        return tuple(word.stem for chunk in _chunks(text) for word in self._words_in(chunk))

    def find(self, stems: Container[str], text: str) -> Iterator[Word]:
        """Where the words with these stems are."""
        offset = 0
        for chunk in _chunks(text):
            for stem, start, end in self._words_in(chunk):
                if stem in stems:
                    yield Word(stem, offset + start, offset + end)
            offset += len(chunk) + 1

    def _parse(self, chunk: str) -> tuple[Word, ...]:
        words: list[Word] = []
        for token in _TOKEN.finditer(chunk):
            start, end = token.span()
            if token["unspaced"]:
                words += (Word(chunk[at : at + 2], at, at + 2) for at in range(start, end - 1))
            else:
                words += self._parts(chunk, start, end)
        return tuple(words)

    def _parts(self, chunk: str, start: int, end: int) -> Iterator[Word]:
        # In `java.io.IOException`, the package says nothing that the class does not.
        name = chunk.rfind(".", start, end) + 1
        if name and chunk[name].isupper():
            start = name
        parts = list(_PART.finditer(chunk, start, end))
        is_compound = len(parts) == 2 and end - start <= MAX_LETTERS
        for part in parts:
            word = unicodedata.normalize("NFKC", part[0]).lower()
            if _is_keyword(word):
                yield Word(self._stem(word), *((start, end) if is_compound else part.span()))

    def _stem(self, word: str) -> str:
        stemmer = self._russian if "а" <= word[0] <= "я" else self._english
        stem = stemmer.stemWord(ABBREVIATIONS.get(word, word))
        # Snowball keeps "verify" (verifi) apart from "verification" (verif).
        return stem[:-1] if stem.endswith("ifi") else stem


def _chunks(text: str) -> list[str]:
    """The text split at each single space, so that lengths add up to offsets."""
    if "xpected" in text:
        text = _COMPARED_VALUES.sub(lambda values: " " * len(values[0]), text)
    if not text.isascii():
        text = text.translate(_CHINESE_PARTICLES)
    return text.replace("\n", " ").split(" ")


def _is_keyword(word: str) -> bool:
    if not MIN_LETTERS <= len(word) <= MAX_LETTERS or word in STOP_WORDS or word in TEST_NOISE:
        return False
    # "e2e" and "utf8" are words; numbers, hashes and ids are not.
    return word.isalpha() or sum(map(str.isalpha, word)) >= max(1, 2 * sum(map(str.isdigit, word)))


GENERIC_STEMS = frozenset(Reader().stems(" ".join(GENERIC_WORDS)))


def keyword_vectors(lessons: Sequence[str], roles: Iterable[str], reader: Reader) -> list[Vector]:
    """A unit vector for each lesson. The names of roles count as generic words."""
    generic = GENERIC_STEMS.union(*map(reader.stems, roles))
    counts = [_count(text, reader) for text in lessons]
    frequency = Counter(stem for count in counts for stem in count)
    total = len(lessons) + BACKGROUND_LESSONS
    weights = {
        stem: min(max(math.log(total / lessons_with), MIN_IDF), MAX_IDF)
        * (GENERIC_WEIGHT if stem in generic else 1)
        * (UNSHARED_WEIGHT if lessons_with == 1 else 1)
        for stem, lessons_with in frequency.items()
    }
    return [_vector(count, weights, frequency) for count in counts]


def strongest(vector: Vector, count: int = MAX_KEYWORDS) -> list[str]:
    return sorted(vector, key=vector.__getitem__, reverse=True)[:count]


def dot(a: Vector, b: Vector) -> float:
    # A set's order follows the hash seed; `fsum` gives the same sum in any order.
    return math.fsum([a[stem] * b[stem] for stem in a.keys() & b.keys()])


def _count(text: str, reader: Reader) -> Vector:
    stems = reader.stems(text)
    aside = _ASIDE.search(text)
    before_aside = len(reader.stems(text[: aside.start()])) if aside else len(stems)
    counts: Vector = dict(Counter(stems[:before_aside]))
    for stem in stems[before_aside:]:
        counts[stem] = counts.get(stem, 0) + ASIDE_WEIGHT
    return counts


def _vector(counts: Vector, weights: Vector, frequency: Mapping[str, int]) -> Vector:
    scores = {
        stem: weights[stem] * (count**REPEAT_EXPONENT if count > 1 else count)
        for stem, count in counts.items()
    }
    unshared = {stem: scores[stem] for stem in scores if frequency[stem] == 1}
    for surplus in strongest(unshared, len(unshared))[MAX_UNSHARED:]:
        del scores[surplus]
    keywords = strongest(scores)
    length = math.hypot(*(scores[stem] for stem in keywords))
    return {stem: scores[stem] / length for stem in keywords}
