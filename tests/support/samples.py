"""A failure and its analysis, for tests that need any."""

from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]

TASK = "Total the prices in an order"
ERROR = """\
Traceback (most recent call last):
  File "/srv/shop/prices.py", line 12, in total
    return sum(item["cost"] for item in items)
KeyError: 'cost'"""
LESSON = "Read a payload's real keys before indexing into it."
APPROACH = "Print one item, then use item['price']."


def analysis(lesson=LESSON, **fields):
    return {
        "whyItFailed": "The items have a price, not a cost.",
        "rootCause": "api_misuse",
        "lesson": lesson,
        "nextTimeApproach": APPROACH,
        "confidence": 0.9,
    } | fields


def reply(lesson=LESSON, root_cause="api_misuse", confidence="0.9"):
    return (
        "<why_it_failed>The items have a price, not a cost.</why_it_failed>\n"
        f"<root_cause>{root_cause}</root_cause>\n<lesson>{lesson}</lesson>\n"
        f"<next_time_approach>{APPROACH}</next_time_approach>\n"
        f"<confidence>{confidence}</confidence>"
    )


def shared_data(name):
    """Third-party data that may be laid beside the checkout. Without it, the test is skipped."""
    path = CHECKOUT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return path
