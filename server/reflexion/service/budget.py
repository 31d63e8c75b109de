"""Fits texts into a number of characters, at the expense of the longest."""

import json
from collections.abc import Sequence

SHORTEST = 40


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1].rstrip()}…"


def json_size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False))


def fit(texts: Sequence[str], budget: int) -> list[str]:
    """The texts clipped to one length, the longest at which their JSON fits the budget."""
    limit = max(map(len, texts), default=0)
    fitted = list(texts)
    while json_size(fitted) > budget and limit > SHORTEST:
        limit = int(limit * 0.95)
        fitted = [clip(text, limit) for text in texts]
    return fitted
