"""Reads an analysis or a review from a reply, as models write them.

What a reply does not say is never made up, and one that is in doubt never reads as an approval.
A reply is rarely well-formed XML. It sits in a code fence or in prose, holds bare `<` and `&`,
lacks a closing tag, or is JSON after all. So only the known tags are searched for.
"""

import json
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

from reflexion_prompts.render import is_echo, words_of
from reflexion_store import records
from reflexion_store.records import (
    Analysis,
    Correction,
    Failure,
    GateVerdict,
    Model,
    Priority,
    RootCause,
)

FIELDS = ("why_it_failed", "root_cause", "lesson", "next_time_approach", "confidence")
CORRECTION_FIELDS = ("target_agent", "issue", "recommendation", "priority")
MAX_CORRECTIONS = 20
MAX_JSON_STARTS = 50

_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&#39;": "'", "&amp;": "&"}
_ENTITY = re.compile("|".join(_ENTITIES))
_MENTION = re.compile(r"(?<=\w )|(?<=`)")  # As in "the <lesson> comes third".

# As in "- <lesson>: Pin it.", the prompt's own layout.
_LISTED = re.compile(r"\A:\s+|(?<!\s)[^\S\n]*+\n\s*+[-*]\Z")
NO_REASON = "No reason was given."
_BARE_DECLINE = re.compile(
    r"(?is)[\s`]*+(?:xml\s++)?<no[_ -]?lesson ?/?>:?(.*?)(?:</no[_ -]?lesson>|\Z)"
)
_NO_LESSON = {
    "",
    "lesson",
    "na",
    "none",
    "null",
    "unknown",
    "todo",
    *(c.replace("_", "") for c in RootCause),
}

_NUMBER = re.compile(
    r"(?P<value>-?(?:\d{0,20}[.,])?\d++(?:e-\d++)?)\s*+"
    r"(?:(?P<percent>%|percent)|(?:/|out of)\s*+(?P<scale>\d++))?"
)
_IN_WORDS = {"low": 0.3, "medium": 0.5, "moderate": 0.5, "high": 0.8}

_CORRECTION = re.compile(r"<correction(\s[^<>]{0,200})?>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(\w{1,20})=["']([^"']*)["']""")
_APPROVAL = re.compile(r"[\W_]*+(?:approved?|accept(?:ed)?|pass(?:ed)?)[\W_]*+", re.IGNORECASE)
_REFUSALS = ("revis", "needsrevis", "reject", "notapprove")


class Judgement(Model):
    verdict: GateVerdict
    reasoning: str = ""
    corrections: list[Correction] = []


def parse_analysis(reply: str) -> Analysis | None:
    """The analysis in a reply of any shape, or None if it holds no whole lesson."""
    return next(filter(None, map(_analysis, _readings(reply))), None)


def parse_decline(reply: str) -> str | None:
    """Why the writer found no lesson, or None if the reply does not decline."""
    reasons: list[object] = [_elements(reply, ("no_lesson",)).get("no_lesson")]
    reasons += [found.get("nolesson") for found in _json_objects(reply)]
    if reason := next((each for each in reasons if isinstance(each, str) and each.strip()), None):
        return reason.strip()
    bare = _BARE_DECLINE.match(reply)
    return (bare[1].strip(" `\n") or NO_REASON) if bare else None


def says_nothing(lesson: str, failure: Failure) -> bool:
    """A placeholder, a bare name or a part of the record, as a model may give for a lesson."""
    words = words_of(lesson)
    record = failure.task, failure.command or "", failure.error, *failure.error.splitlines()
    is_placeholder = "".join(word for word in words if not word.isdigit()) in _NO_LESSON
    is_name = lesson.isascii() and len(lesson.split()) == 1 and bool({*lesson} & {*"_/"})
    return is_placeholder or is_name or words in map(words_of, record)


def stated_root_cause(reply: str) -> str:
    """The root cause of that analysis, in the reply's own words."""
    found = next(filter(_analysis, _readings(reply)), None)
    return str((found and found.get("root_cause")) or "")


def _readings(reply: str) -> Iterator[Mapping[str, object]]:
    yield _elements(reply, FIELDS)
    for found in _json_objects(reply):
        yield {name: found.get(_squash(name)) for name in FIELDS}


def parse_review(reply: str) -> Judgement | None:
    """The review in a reply. None with no clear verdict, or a revision with no reason."""
    found = _elements(reply, ("verdict", "reasoning"))
    if judgement := _judgement(found, _correction_elements(reply)):
        return judgement
    for each in _json_objects(reply):
        listed = each.get("corrections")
        corrections = [c for c in listed if isinstance(c, dict)] if isinstance(listed, list) else []
        if judgement := _judgement(each, corrections):
            return judgement
    return None


def read_root_cause(text: str) -> RootCause:
    """The category that the text names first, in any spelling, or else `other`."""
    squashed = _squash(text[:200])
    named = [cause for cause in RootCause if cause != "other" and _squash(cause) in squashed]
    if not named or squashed.startswith("other"):
        return RootCause.OTHER
    return min(named, key=lambda cause: squashed.index(_squash(cause)))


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


def read_verdict(text: str) -> GateVerdict | None:
    """An approval is one word and no more: `approved, if the leak is fixed` is none."""
    if _APPROVAL.fullmatch(text):
        return GateVerdict.APPROVED
    return GateVerdict.REVISE if _squash(text[:200]).startswith(_REFUSALS) else None


def read_priority(text: str) -> Priority:
    squashed = _squash(text[:60])
    return next((each for each in Priority if squashed.startswith(each)), Priority.MEDIUM)


def _analysis(found: Mapping[str, object]) -> Analysis | None:
    text = _said(found)
    if not re.search(r"\w", text.get("lesson", "")):
        return None
    confidence = read_confidence(str(found.get("confidence")))
    return Analysis(
        why_it_failed=text.get("why_it_failed", ""),
        root_cause=read_root_cause(text.get("root_cause", "")),
        lesson=text["lesson"],
        next_time_approach=text.get("next_time_approach", ""),
        confidence=records.UNSTATED_CONFIDENCE if confidence is None else confidence,
    )


def _correction_elements(reply: str) -> list[dict[str, str]]:
    """The corrections in a reply. Each ends at the next, so a closing tag may be missing."""
    _, *parts = _CORRECTION.split(reply, maxsplit=MAX_CORRECTIONS + 1)
    pairs = islice(zip(parts[::2], parts[1::2], strict=True), MAX_CORRECTIONS)
    return [
        dict(_ATTRIBUTE.findall(attributes or "")) | _elements(content, CORRECTION_FIELDS)
        for attributes, content in pairs
    ]


def _judgement(
    found: Mapping[str, object], listed: Iterable[Mapping[str, object]]
) -> Judgement | None:
    text = _texts(found)
    verdict, reasoning = read_verdict(text.get("verdict", "")), text.get("reasoning", "")
    corrections = [
        Correction(
            target_agent=each.get("targetagent", ""),
            issue=each.get("issue", ""),
            recommendation=each.get("recommendation", ""),
            priority=read_priority(each.get("priority", "")),
        )
        for each in map(_texts, islice(listed, MAX_CORRECTIONS))
        if each.get("issue") or each.get("recommendation")
    ]
    if verdict is None or (verdict is GateVerdict.REVISE and not (corrections or reasoning)):
        return None
    return Judgement(verdict=verdict, reasoning=reasoning, corrections=corrections)


def _texts(found: Mapping[str, object]) -> dict[str, str]:
    return {_squash(key): value for key, value in _said(found).items()}


def _said(found: Mapping[str, object]) -> dict[str, str]:
    """The texts that are the writer's own. A category is ours by right."""
    return {
        key: value.strip()
        for key, value in found.items()
        if isinstance(value, str) and (key == "root_cause" or not is_echo(value))
    }


def _elements(reply: str, names: Collection[str]) -> dict[str, str]:
    """The text of each named element that the reply has. Of two with one name, the last counts."""
    spellings = "|".join(name.replace("_", "[_ -]?") for name in names)
    tags = re.finditer(
        rf"<(/?)({spellings})(?:\s[^<>]{{0,200}})?>", reply, re.IGNORECASE | re.ASCII
    )
    name_of = {_squash(name): name for name in names}

    closed: dict[str, str] = {}
    unclosed: dict[str, str] = {}
    opened_at: dict[str, int] = {}
    opening = None
    for tag in tags:
        name = name_of[_squash(tag[2])]
        if not tag[1]:
            opened_at[name] = tag.end()
        elif name in opened_at and (text := _unescaped(reply[opened_at.pop(name) : tag.start()])):
            closed[name] = text
        # An element with no closing tag ends at the next tag. At the end, it was cut off.
        if opening and (text := _unescaped(reply[opening.end() : tag.start()])):
            unclosed[name_of[_squash(opening[2])]] = _LISTED.sub("", text)
        opening = None if tag[1] or _MENTION.match(reply, tag.start()) else tag
    # With no closed element at all, the text only talks about the tags, as the prompt does.
    return unclosed | closed if closed else {}


def _json_objects(reply: str) -> Iterator[dict[str, object]]:
    """The JSON objects in a reply, with their keys squashed."""
    decoder = json.JSONDecoder(strict=False)
    for start in islice(re.finditer(r'\{\s*+"', reply), MAX_JSON_STARTS):
        try:
            found, _ = decoder.raw_decode(reply, start.start())
        except (ValueError, RecursionError):
            continue
        yield {_squash(key): value for key, value in found.items()}


def _squash(name: str) -> str:
    """One spelling for `root_cause`, `rootCause` and `Root Cause`."""
    return re.sub(r"[^a-z]", "", name.lower())


def _unescaped(content: str) -> str:
    content = content.strip()
    if content.startswith("<![CDATA[") and content.endswith("]]>"):
        return content[len("<![CDATA[") : -len("]]>")].strip()
    # A writer that left `<` or `&` bare was not escaping, and means `&lt;` literally.
    if re.search("[<&]", _ENTITY.sub("", content)):
        return content
    return _ENTITY.sub(lambda entity: _ENTITIES[entity[0]], content)
