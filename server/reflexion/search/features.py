"""Measuring how alike a query and each candidate are."""

import math
from bisect import bisect_left
from itertools import chain, compress, repeat
from operator import mul

from reflexion.search.entries import Rarities
from reflexion.search.profiles import HAS_SETUP, UNIT, Field, Mark, Query, hashes_of, weights_of
from reflexion.search.terms import Weights
from reflexion.text.causes import CauseKind

Features = dict[str, float]

SPECIFIC_MESSAGE = 3.2
"""About this many rare terms make a message its own: `expected 1 but was 0` has too few."""
QUOTED_SHARE = 0.9
"""Less than all, since counts and times differ between two runs."""


class Probe:
    """A query, with its terms weighted by their rarity in one store."""

    def __init__(self, query: Query, counts: Rarities) -> None:
        self.query, self.counts = query, counts
        self.terms = set(chain(*query.fields.values(), *query.marks.values()))
        self.holders = dict(zip(self.terms, counts.of(self.terms), strict=True))
        self.rarity = {t: idf**2 for t, idf in zip(self.terms, counts.idf(self.terms), strict=True)}
        self.fields: dict[Field, tuple[Weights, float]] = {}
        """What a stored unit of each term adds to a field's overlap, and the field's length."""
        for field in Field:
            if weights := query.fields[Field.KEY if field is Field.LESSON else field]:
                worth = {t: weight * self.rarity[t] / UNIT for t, weight in weights.items()}
                length = math.sqrt(UNIT * sum(map(mul, worth.values(), weights.values())))
                self.fields[field] = worth, length


class Overlap:
    """The TF-IDF overlap of a query with one candidate, field by field."""

    def __init__(self, probe: Probe, terms: bytes) -> None:
        self._probe, self._terms, self._hashes = probe, terms, hashes_of(terms)
        self._idf = probe.counts.idf(self._hashes)
        is_shared = list(map(probe.terms.__contains__, self._hashes))
        shared = list(compress(self._hashes, is_shared))
        self.shared = set(shared)
        self.mass = [0.0] * len(Field)
        """The weight of the shared terms. Unlike a cosine, it grows with how much is shared."""
        self.cosine = [0.0] * len(Field)
        self.in_both = [False] * len(Field)
        for field, (worth, length) in probe.fields.items():
            weights = weights_of(terms, field)
            self.in_both[field] = weights.count(0) < len(weights)
            if self.in_both[field] and not self.shared.isdisjoint(worth):
                ours = map(worth.get, shared, repeat(0.0))
                self.mass[field] = sum(map(mul, compress(weights, is_shared), ours))
                self.cosine[field] = self.mass[field] / length / self._length(weights)
        self.marks = {
            mark: len(self.shared.intersection(asked)) / (len(asked) or 1)
            for mark, asked in probe.query.marks.items()
        }
        """For each kind of mark, the share of the query's that the candidate has."""

    def is_disjoint(self, field: Field) -> bool:
        return self.in_both[field] and not self.mass[field]

    @property
    def is_about_setup(self) -> bool:
        """Whether the candidate failed for how or where it was run."""
        return HAS_SETUP in self._hashes

    def share_of(self, words: Weights) -> float:
        held = sum(map(words.__getitem__, self.shared.intersection(words)))
        return held / max(sum(words.values()), 0.1)

    def mass_of(self, terms: set[int], field: Field) -> float:
        """How much of a field's overlap these terms make."""
        worth, weights = self._probe.fields[field][0], weights_of(self._terms, field)
        shared = self.shared.intersection(terms, worth)
        return sum(worth[term] * weights[bisect_left(self._hashes, term)] for term in shared)

    def coverage(self, field: Field) -> float:
        """How much of the query's field the candidate has, in any field."""
        weights, rarity = self._probe.query.fields[field], self._probe.rarity
        held = sum(weights[term] ** 2 * rarity[term] for term in self.shared.intersection(weights))
        return math.sqrt(held) / self._probe.fields[field][1] if held else 0

    def lesson_has_name(self) -> bool:
        names, lesson = (weights_of(self._terms, each) for each in (Field.NAMES, Field.LESSON))
        return any(compress(names, lesson))

    def is_quoted(self, query: Query) -> bool:
        """Whether a long query holds the candidate's message, its last lines, names and frames."""
        # Reading the whole log again is dear, so most candidates are ruled out without that.
        if not query.is_a_log or self._held_words() < 0.7:
            return False
        is_held = list(map(query.quotable.__contains__, self._hashes))
        held = []
        for field in (Field.MESSAGE, Field.ENDING, Field.NAMES, Field.FRAMES):
            weights = weights_of(self._terms, field)
            held.append(self._length(bytes(map(mul, weights, is_held))) ** 2)
            if held[-1] < QUOTED_SHARE * self._length(weights) ** 2:
                return False
        return max(held[:2]) > SPECIFIC_MESSAGE

    def _held_words(self) -> float:
        """The share of the words of the candidate's message that the query has."""
        message, whole = (weights_of(self._terms, each) for each in (Field.MESSAGE, Field.WHOLE))
        words = list(compress(self._hashes, map(mul, message, whole)))
        return len(self.shared.intersection(words)) / len(words) if words else 0

    def _length(self, weights: bytes) -> float:
        return (
            math.hypot(*map(mul, weights.replace(b"\0", b""), compress(self._idf, weights))) / UNIT
        )


def compare_terms(probe: Probe, terms: bytes) -> Features:
    """Built on cosines, which unlike BM25's scores mean the same for any query."""
    query, overlap = probe.query, Overlap(probe, terms)
    cosine, mass, headline = overlap.cosine, overlap.mass, query.has_headline
    is_specific = mass[Field.MESSAGE] > SPECIFIC_MESSAGE or cosine[Field.NAMES] > 0.9
    only_wrapping = _only_wrapping(query, overlap)
    same_line = overlap.marks[Mark.LINE] == 1 and not only_wrapping
    return {
        "whole": math.sqrt(cosine[Field.WHOLE]),
        "key": math.sqrt(cosine[Field.KEY]),
        "lesson": math.sqrt(cosine[Field.LESSON]),
        "ending": math.log1p(mass[Field.ENDING]),
        "message": cosine[Field.MESSAGE] ** 4 * math.log1p(mass[Field.MESSAGE]),
        "wording": cosine[Field.MESSAGE],
        "ending_held": overlap.coverage(Field.ENDING),
        "lesson_in_prose": math.sqrt(cosine[Field.LESSON]) * query.is_prose,
        "other_cause": overlap.marks[Mark.HAS_CAUSE] and not overlap.marks[Mark.CAUSE],
        "other_test": overlap.marks[Mark.HAS_TEST] and not overlap.marks[Mark.TEST],
        "other_frames": overlap.in_both[Field.FRAMES] * (1 - cosine[Field.FRAMES]),
        "cause": overlap.marks[Mark.CAUSE],
        "thrown": sum(probe.rarity[e] for e in query.marks[Mark.THROWN] if e in overlap.shared),
        "key_mass": math.log1p(mass[Field.KEY]),
        "other_assertion": overlap.is_disjoint(Field.ASSERTED),
        # Errors of one tool resemble each other more than descriptions do.
        "headline": headline,
        # The rest are clear cases, which overrule the fitted model.
        "has_keywords": bool(query.keywords) and query.keywords <= overlap.shared,
        "same_message": headline and cosine[Field.MESSAGE] > 0.95 and is_specific,
        "same_line": same_line,
        "quoted": not (same_line or only_wrapping) and overlap.is_quoted(query),
        "conflict": only_wrapping
        or _conflicts(overlap)
        or _only_the_project(query, overlap)
        or _only_the_file(query, overlap)
        or _only_folders(query, overlap),
    }


def _conflicts(overlap: Overlap) -> bool:
    """Two errors that look alike, but that something specific tells apart."""
    cosine, marks, is_disjoint = overlap.cosine, overlap.marks, overlap.is_disjoint
    message, same_kind = cosine[Field.MESSAGE], cosine[Field.KINDS] > 0
    other_message = cosine[Field.FRAMES] < 0.3 and message < 0.25
    other_matter = same_kind and other_message and cosine[Field.WHOLE] < 0.5
    other_kind = is_disjoint(Field.KINDS) and other_message
    is_worded_alike = same_kind or (overlap.in_both[Field.FRAMES] and message > 0.1)
    # A lesson that does not mention the name may well hold for any name.
    other_name = is_worded_alike and is_disjoint(Field.NAMES) and overlap.lesson_has_name()
    other_cause = marks[Mark.SETUP] > 0 and not marks[Mark.FAMILY] and message < 0.5
    # Two tests' assertions seldom share a cause, unless the lesson or the values speak for it.
    other_test = is_disjoint(Field.ASSERTED) and not cosine[Field.LESSON] and message < 0.8
    other_code = is_disjoint(Field.CODES)
    return other_code or other_kind or other_matter or other_name or other_cause or other_test


def _only_the_project(query: Query, overlap: Overlap) -> bool:
    """A set-up error says what is missing. Output that does not shares only a project's names."""
    if query.is_prose or overlap.marks[Mark.FAMILY] or not overlap.is_about_setup:
        return False
    # In a long log, the message that was picked may be only a part of the story.
    least = 0.25 if query.is_a_log else 0.5
    return overlap.cosine[Field.MESSAGE] < least and overlap.cosine[Field.LESSON] < 0.1


def _only_the_file(query: Query, overlap: Overlap) -> bool:
    """Two errors in one file that say different things, as those of two tools do."""
    in_both, mass = overlap.in_both, overlap.mass
    if not in_both[Field.MESSAGE] or in_both[Field.FRAMES] or overlap.marks[Mark.CAUSE]:
        return False
    if overlap.mass_of(query.files, Field.WHOLE) <= 0.2 * mass[Field.WHOLE]:
        return False
    of_files = overlap.mass_of(query.files, Field.MESSAGE) / (mass[Field.MESSAGE] or 1)
    return overlap.cosine[Field.MESSAGE] * (1 - of_files) < 0.4


def _only_folders(query: Query, overlap: Overlap) -> bool:
    """In a small store, even the words of a project's usual folders look rare."""
    shared = overlap.shared.intersection(query.fields[Field.WHOLE])
    return bool(shared) and not query.is_prose and shared <= query.folders


def _only_wrapping(query: Query, overlap: Overlap) -> bool:
    """One runner's words around another error. In a small store, rarity cannot discount them."""
    wrapping, lines = query.unwrapped
    if overlap.share_of(wrapping) <= 0.4 or not any(lines):
        return False
    # A cause of the kind `ERROR` may itself be the runner's last words.
    is_named = any(cause.kind is not CauseKind.ERROR for cause in query.causes)
    same_cause = is_named and overlap.marks[Mark.CAUSE] > 0
    return max(map(overlap.share_of, lines)) < 0.45 and not same_cause
