"""Reads a root-cause analysis from a reply. What the reply does not say is never made up."""

import math
import re
from collections.abc import Mapping

from reflexion_prompts.elements import json_objects, read_elements, squash
from reflexion_store.records import UNSTATED_CONFIDENCE, Analysis, RootCause

FIELDS = ("why_it_failed", "root_cause", "lesson", "next_time_approach", "confidence")

_NUMBER = re.compile(
    r"(?P<value>-?(?:\d{0,20}[.,])?\d++(?:e-\d++)?)\s*+"
    r"(?:(?P<percent>%|percent)|(?:/|out of)\s*+(?P<scale>\d++))?"
)
_IN_WORDS = {"low": 0.3, "medium": 0.5, "moderate": 0.5, "high": 0.8}


def parse_analysis(reply: str) -> Analysis | None:
    """The analysis in a reply of any shape, or None if it holds no whole lesson."""
    if analysis := _analysis(read_elements(reply, FIELDS)):
        return analysis
    for found in json_objects(reply):
        if analysis := _analysis({name: found.get(squash(name)) for name in FIELDS}):
            return analysis
    return None


def read_root_cause(text: str) -> RootCause:
    """The category that the text names first, in any spelling, or else `other`."""
    squashed = squash(text[:200])
    named = [cause for cause in RootCause if cause != "other" and squash(cause) in squashed]
    if not named or squashed.startswith("other"):
        return RootCause.OTHER
    return min(named, key=lambda cause: squashed.index(squash(cause)))


def read_confidence(text: str) -> float | None:
    """`0.85`, `85%`, `85`, `8.5/10` or `high` as a share; None for anything else."""
    text = text[:60].lower()
    number = _NUMBER.search(text)
    if not number:
        return next((_IN_WORDS[w] for w in re.findall("[a-z]+", text) if w in _IN_WORDS), None)
    value = float(number["value"].replace(",", "."))
    if number["scale"]:
        value /= int(number["scale"]) or math.nan
    elif number["percent"] or value > 10:
        value /= 100
    return round(value, 4) if 0 <= value <= 1 else None


def _analysis(found: Mapping[str, object]) -> Analysis | None:
    text = {name: value.strip() for name, value in found.items() if isinstance(value, str)}
    if not re.search(r"\w", text.get("lesson", "")):
        return None
    confidence = read_confidence(str(found.get("confidence")))
    return Analysis(
        why_it_failed=text.get("why_it_failed", ""),
        root_cause=read_root_cause(text.get("root_cause", "")),
        lesson=text["lesson"],
        next_time_approach=text.get("next_time_approach", ""),
        confidence=UNSTATED_CONFIDENCE if confidence is None else confidence,
    )
