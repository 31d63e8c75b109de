import pytest

from reflexion_prompts import parse_review

REPLY = """Here is my review.
```xml
<Verdict>**Revise**</Verdict>
<reasoning>Rows where a < b & c leak.</reasoning>
<corrections>
<correction><targetAgent>features</targetAgent><issue>It leaks.</issue>
<recommendation>Drop it.</recommendation><priority>CRITICAL!</priority>
<correction priority="low"><issue>No baseline.</issue></correction>
</corrections>
```"""


def test_a_review_is_read_as_models_write_it():
    review = parse_review(REPLY)
    assert (review.verdict, review.reasoning) == ("revise", "Rows where a < b & c leak.")
    assert [tuple(each.model_dump().values()) for each in review.corrections] == [
        ("features", "It leaks.", "Drop it.", "critical"),
        ("", "No baseline.", "", "low"),
    ]


def test_json_in_prose_is_read_too():
    reply = 'Sure: {"verdict": "not approved", "corrections": [{"issue": "It leaks."}, 7]}'
    review = parse_review(reply)
    assert (review.verdict, review.corrections[0].priority) == ("revise", "medium")


@pytest.mark.parametrize(
    "reply",
    [
        "approved",
        "<verdict>approved",
        "<verdict>approved or revise</verdict>",
        "<verdict>approved, if the leak is fixed</verdict>",
        "<verdict>revise</verdict>",
        pytest.param("<correction " * 170_000, id="2 MB of open tags"),
    ],
)
def test_a_reply_in_doubt_has_no_verdict(reply):
    assert parse_review(reply) is None
