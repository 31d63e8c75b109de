"""Whether a failure shows an error that a person wrote down, perhaps only in part.

Close wording allows a failure to say more, but never something else: one other word may be the
name of another table, another port or another module.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from reflexion.text.causes import MOST_CAUSES, Cause, CauseKind, causes_of
from reflexion.text.errors import read, read_lines
from reflexion.text.lines import failed_test, trimmed, unprefixed, without_position
from reflexion.text.regex import regex
from reflexion.text.signature import is_generic, mask, signature

MOST_LINES, STORY_LINES, CLUES = 12, 6, 3
SENTENCE = 5
"""Among so many other words, a small number is a count that varies."""

_WORD = regex(r"\w++(?:[./@-]\w++)*+")
_NEGATION = regex(r"\b(?:can ?not|could not|unable to|failed to|\w+n['’]t)\b")
_GAP = regex(r"\.\.\.|…|<(?:time|id|place|temp|n)>")
_MARGIN = regex(r"^E\s++")
_CODE_WORD = regex(r"\w[A-Z\d_]\w{2}|\w{2}[A-Z\d_]\w")
_THROWN = regex(r"(?<![\w.$])(?:[\w$]++\.)*+[\w$]++(?:(?<=Error)|(?<=Exception)|(?<=Failure))")
_ASSERTION = regex(r"Assertion|ComparisonFailure|^E +assert ")
_SOURCE = regex(r"(?:> ++)?(?:raise|throw|except|with pytest\.raises|print\(|#|//)(?!\w)")
_FILLERS = frozenset("a an the is are was were be been has have does do did".split())  # noqa: SIM905
_LABELS = frozenset("actual error expected following got here i message see this".split())  # noqa: SIM905


class Likeness(NamedTuple):
    relevance: float
    reason: str


class Marks(NamedTuple):
    """What an error is known by. They take a while to work out, so they can be kept as JSON."""

    signature: str
    causes: tuple[str, ...]
    phrases: tuple[str, ...]
    clues: tuple[str, ...]
    """Its longest words, whose absence rules out most failures at once."""


def marks_of(error: str) -> Marks | None:
    """What identifies an error. None if any failure might say it, such as `Exit code 1`."""
    causes = tuple(cause.key for cause in causes_of(error) if is_telling(cause))
    reading = read(error)
    caller = reading.frames[:1] if _needs_its_setting(error) else []
    said = [*reading.message, *caller, *reading.tests, *reading.code, *reading.story]
    lines = [_bare(line) for line in list(dict.fromkeys(said))[:MOST_LINES]]
    pieces = (piece for line in lines for piece in _GAP.split(line))
    phrases = [_without_counts(words) for piece in pieces if (words := _words(piece))]
    if not causes and (is_generic(signature(error)) or not _says_something(lines)):
        return None
    plain = {word for phrase in phrases for word in phrase} - {"not"}
    clues = sorted(plain, key=lambda word: (-len(word), word))[:CLUES]
    return Marks(signature(error), causes, tuple(map(" ".join, phrases)), tuple(clues))


def excerpts(error: str, cause: str = "") -> Iterator[str]:
    """Parts of a failure's text that it could be known by, shortest first."""
    causes = [each for each in causes_of(error) if each.key == cause] or causes_of(error)
    reading = read(error)
    if not _needs_its_setting(error):
        if all(map(is_telling, causes)):
            yield "\n".join(each.scene.partition("\n")[0] for each in causes)
        if reading.has_headline:
            yield "\n".join(reading.message)
    kept = {*reading.message, *reading.frames[:1], *reading.code[:2], *reading.story[:STORY_LINES]}
    lines = [e for e in read_lines(error) if e in kept or trimmed(e) in kept or failed_test(e)]
    yield "\n".join(list(dict.fromkeys(lines))[:MOST_LINES])


def _needs_its_setting(error: str) -> bool:
    """Unrelated mistakes give this message. Only where it arose tells them apart."""
    causes, message = causes_of(error), read(error).message
    if any(cause.is_vague for cause in causes):
        return True
    is_assertion = any(map(_ASSERTION.search, message))
    return not any(map(is_telling, causes)) and (is_assertion or not _says_something(message))


@dataclass(frozen=True)
class Output:
    """A failure's text, read no further than the comparisons need."""

    text: str

    def shows(self, error: Marks) -> Likeness | None:
        if error.signature == self._signature:
            return Likeness(1, "the same error")
        for cause in error.causes:
            if cause in self._causes:
                return Likeness(0.9, f"the same cause, {cause}")
        for clue in error.clues:
            if clue not in self._lowered:
                return None
        if self._names_another(error) or not error.phrases:
            return None
        is_said = all(_is_among(phrase.split(), self._words) for phrase in error.phrases)
        return Likeness(0.8, "close wording") if is_said else None

    def _names_another(self, error: Marks) -> bool:
        """A message that ends in a name is no shorter form of one with another name."""
        kinds = {each.kind for each in self._causes.values() if not each.traits.may_be_shortened}
        is_whole = len(self._causes) < MOST_CAUSES
        return is_whole and any(key.partition(":")[0] in kinds for key in error.causes)

    @cached_property
    def _signature(self) -> str:
        return signature(self.text)

    @cached_property
    def _causes(self) -> dict[str, Cause]:
        return {cause.key: cause for cause in causes_of(self.text)}

    @cached_property
    def _lowered(self) -> str:
        return self.text.lower()

    @cached_property
    def _words(self) -> list[str]:
        """A test runner quotes source, with the messages of errors that were not raised."""
        lines = [line for line in read_lines(self.text) if not _SOURCE.match(line)]
        return [word for line in lines for word in _words(_GAP.sub(" ", _bare(line)))]


def is_telling(cause: Cause) -> bool:
    """`ArrayIndexOutOfBoundsException: 1` names no more than its class does."""
    detail = _GAP.sub(" ", cause.name.partition(" ")[2])
    is_bare = cause.kind is CauseKind.EXCEPTION and not any(map(str.isalpha, detail))
    return not (cause.kind is CauseKind.SIGNATURE or cause.is_vague or is_bare)


def _says_something(lines: list[str]) -> bool:
    """Beyond the class of its exception."""
    rest = _GAP.sub(" ", _THROWN.sub(" ", "\n".join(lines)))
    words = [word for word in _words(rest) if word not in _LABELS and not _is_a_count(word)]
    return len(words) > 1 or bool(words and _CODE_WORD.search(rest))


def _bare(line: str) -> str:
    return mask(without_position(_MARGIN.sub("", unprefixed(line))))


def _words(text: str) -> list[str]:
    words = _WORD.findall(_NEGATION.sub("not", text.lower()))
    return [word for word in words if word not in _FILLERS]


def _without_counts(words: list[str]) -> list[str]:
    others = [word for word in words if not _is_a_count(word)]
    return others if len(others) >= SENTENCE else words


def _is_a_count(word: str) -> bool:
    return word.isdigit() and len(word) < 3


def _is_among(wanted: list[str], words: list[str]) -> bool:
    """Whether the words come in order, with at most one extra for every three, and no denial."""
    if not any(map(_is_a_count, wanted)):
        words = [word for word in words if not _is_a_count(word)]
    for start in (at for at, word in enumerate(words) if word == wanted[0]):
        found = 0
        for word in words[start : start + len(wanted) * 4 // 3]:
            if word == wanted[found]:
                found += 1
            elif word in ("not", "no", "never"):
                break
            if found == len(wanted):
                return True
    return False
