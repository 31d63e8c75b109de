"""Reads a plan's review from a reply. A reply that is in doubt never reads as an approval."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice

from reflexion_prompts.elements import json_objects, read_elements, squash
from reflexion_store.records import Correction, GateVerdict, Model, Priority

MAX_CORRECTIONS = 20

_FIELDS = ("target_agent", "issue", "recommendation", "priority")
_CORRECTION = re.compile(r"<correction(\s[^<>]{0,200})?>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(\w{1,20})=["']([^"']*)["']""")
_APPROVAL = re.compile(r"[\W_]*+(?:approved?|accept(?:ed)?|pass(?:ed)?)[\W_]*+", re.IGNORECASE)
_REFUSALS = ("revis", "needsrevis", "reject", "notapprove")


class Judgement(Model):
    verdict: GateVerdict
    reasoning: str = ""
    corrections: list[Correction] = []


def parse_review(reply: str) -> Judgement | None:
    """None if the reply has no clear verdict, or asks for a revision without saying why."""
    found = read_elements(reply, ("verdict", "reasoning"))
    if judgement := _judgement(found, _correction_elements(reply)):
        return judgement
    for each in json_objects(reply):
        listed = each.get("corrections")
        corrections = [c for c in listed if isinstance(c, dict)] if isinstance(listed, list) else []
        if judgement := _judgement(each, corrections):
            return judgement
    return None


def read_verdict(text: str) -> GateVerdict | None:
    """An approval is one word and no more: `approved, if the leak is fixed` is none."""
    if _APPROVAL.fullmatch(text):
        return GateVerdict.APPROVED
    return GateVerdict.REVISE if squash(text[:200]).startswith(_REFUSALS) else None


def read_priority(text: str) -> Priority:
    squashed = squash(text[:60])
    return next((each for each in Priority if squashed.startswith(each)), Priority.MEDIUM)


def _correction_elements(reply: str) -> list[dict[str, str]]:
    """Each one runs up to the next, so its closing tag may be missing."""
    _, *parts = _CORRECTION.split(reply, maxsplit=MAX_CORRECTIONS + 1)
    pairs = islice(zip(parts[::2], parts[1::2], strict=True), MAX_CORRECTIONS)
    return [
        dict(_ATTRIBUTE.findall(attributes or "")) | read_elements(content, _FIELDS)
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
    return {squash(key): value.strip() for key, value in found.items() if isinstance(value, str)}
