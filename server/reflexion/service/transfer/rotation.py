"""The prose of a rotation.json entry: "What worked: ... What to improve: ... Lesson: ..."."""

import re

# In lower case, a label counts only where a sentence starts: "learned the lesson: ..." is prose.
_LABEL = re.compile(
    r"(?:^|(?<=[.!?;|\n])\s{0,4}|\*\*|\b(?=[WL]))"
    r"(?i:(?P<what_worked>what worked)|(?P<next_time_approach>what to improve)"
    r"|(?P<lesson>lessons?(?: learn(?:ed|t))?))(?: ?\(?L\d{1,6}\)?)?(?:\*\*)? ?:(?:\*\*)?"
)


def split_prose(text: str, *, unlabelled: str) -> dict[str, str]:
    """Each labelled part under its field's name, and what comes before them under `unlabelled`."""
    labels: dict[str, re.Match[str]] = {}
    for label in _LABEL.finditer(text):
        labels.setdefault(str(label.lastgroup), label)
    ends = [*(label.start() for label in labels.values()), len(text)]
    parts = {unlabelled: text[: ends[0]].strip()}
    for (field, label), end in zip(labels.items(), ends[1:], strict=True):
        parts[field] = f"{parts.get(field, '')} {text[label.end() : end].strip()}".strip()
    return {field: part for field, part in parts.items() if part}
