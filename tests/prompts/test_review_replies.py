import json
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflexion_prompts.replies import parse_review
from reflexion_store.records import Correction, Priority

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
        "<verdict>approved，但是需要修改</verdict>",
        pytest.param(f"<verdict>approved{' ' * 200}unless it leaks</verdict>", id="a far but"),
        "<verdict>revise</verdict>",
        pytest.param("<correction " * 170_000, id="2 MB of open tags"),
    ],
)
def test_a_reply_in_doubt_has_no_verdict(reply):
    assert parse_review(reply) is None


PROSE = st.text().map(lambda text: f"See {text}.")
CORRECTIONS = st.builds(
    Correction, issue=PROSE, recommendation=PROSE, priority=st.sampled_from(Priority)
)


@given(st.lists(CORRECTIONS, min_size=1, max_size=3))
def test_corrections_read_back_in_order_as_xml_and_as_json(corrections):
    listed = [each.model_dump() for each in corrections]
    elements = "".join(
        f"<correction>{''.join(f'<{k}>{escape(v)}</{k}>' for k, v in each.items())}</correction>"
        for each in listed
    )
    as_json = json.dumps({"verdict": "revise", "corrections": listed})
    for reply in (f"<verdict>revise</verdict>{elements}", as_json):
        assert parse_review(reply).corrections == corrections


@given(st.text(st.characters(categories=["L"]), min_size=1), st.sampled_from(["{} {}", "{1}, {0}"]))
def test_an_approval_with_another_word_in_any_script_is_no_approval(word, order):
    review = parse_review(f"<verdict>{order.format('approved', word)}</verdict>")
    assert review is None
