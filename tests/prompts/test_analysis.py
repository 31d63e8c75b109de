import json
from xml.sax.saxutils import escape, unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflexion_prompts.render import root_cause_prompt
from reflexion_prompts.replies import (
    FIELDS,
    parse_analysis,
    parse_decline,
    read_confidence,
    read_root_cause,
)
from reflexion_store.records import UNSTATED_CONFIDENCE, Analysis, Failure, RootCause
from tests.support.samples import LESSON, analysis, reply, shared_data

SPELLINGS = {
    "bare": reply,
    "escaped": lambda lesson: reply(escape(lesson)),
    "cdata": lambda lesson: reply(f"<![CDATA[{lesson}]]>"),
    "indented": lambda lesson: reply(f"\n    {lesson}\n  "),
    "loose values": lambda lesson: reply(lesson, "API Misuse", "90%"),
    "capitals": lambda lesson: reply(lesson).replace("lesson>", "LESSON>"),
    "unclosed": lambda lesson: reply(lesson).replace("</lesson>", ""),
    "json": lambda lesson: json.dumps(analysis(lesson)),
}
SURROUNDINGS = (
    "{}",
    "```xml\n{}\n```",
    "Here is my analysis {{as asked}}:\n\n{}\n\nHope that helps & that a < b!",
    "The <lesson> comes third.\n```\n<reflection>\n{}\n</reflection>\n```\nThat is the <lesson>.",
)
REPLIES = [each.format(spell(LESSON)) for spell in SPELLINGS.values() for each in SURROUNDINGS]
FRAGMENTS = ["<lesson>", "</lesson>", "<confidence>", "</confidence>", "<root_cause>", "&lt;", "<"]
FRAGMENTS += ['{"lesson":', '"x"', "}", "[", "1/0", "9" * 400, "<![CDATA[", "]]>", "NaN", "\ud800"]
DEBRIS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5)).map("".join)
PROSE = st.text().map(str.strip)
ANALYSES = st.builds(
    Analysis,
    why_it_failed=PROSE,
    root_cause=st.sampled_from(RootCause),
    lesson=PROSE.map(lambda text: f"Use {text}."),
    next_time_approach=PROSE,
    confidence=st.integers(0, 10_000).map(lambda share: share / 10_000),
)


def assert_read_whole(lesson, spelling, surrounding):
    parsed = parse_analysis(surrounding.format(SPELLINGS[spelling](lesson)))
    assert (parsed.lesson, parsed.root_cause, parsed.confidence) == (lesson, "api_misuse", 0.9)


@given(
    st.text('abc <>&`"{}/\n失败', min_size=1).map(lambda text: f"Use {text} here."),
    st.sampled_from(list(SPELLINGS)),
    st.sampled_from(SURROUNDINGS),
)
def test_a_lesson_comes_back_whole_from_any_wrapping(lesson, spelling, surrounding):
    assert_read_whole(lesson, spelling, surrounding)


def test_each_lesson_of_the_reflexion_paper_comes_back_whole_from_every_wrapping():
    rows = shared_data("paper-reflections.jsonl").read_text(encoding="utf-8").splitlines()
    for lesson in (json.loads(row)["lesson"].strip() for row in rows):
        for spelling in SPELLINGS:
            for surrounding in SURROUNDINGS:
                assert_read_whole(lesson, spelling, surrounding)


@given(ANALYSES, st.permutations(FIELDS), st.sampled_from(SURROUNDINGS))
def test_every_field_reads_back_in_any_order_as_xml_and_as_json(written, order, surrounding):
    fields = {name: getattr(written, name) for name in order}
    elements = "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in fields.items())
    assert parse_analysis(surrounding.format(elements)) == written
    assert parse_analysis(surrounding.format(json.dumps(fields))) == written


@given(st.sampled_from(REPLIES), st.data())
def test_a_reply_that_is_cut_off_never_gives_part_of_a_lesson(whole, data):
    parsed = parse_analysis(whole[: data.draw(st.integers(0, len(whole)))])
    assert parsed is None or parsed.lesson == LESSON


@given(DEBRIS)
def test_a_whole_reply_is_read_whatever_comes_before_it(debris):
    assert parse_analysis(debris + reply()) == parse_analysis(reply())


@given(DEBRIS)
def test_a_lesson_is_never_made_up(debris):
    parsed = parse_analysis(debris)
    assert parsed is None or any(parsed.lesson in t for t in (debris, unescape(debris)))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I can't help with that.",
        "<why_it_failed>A typo.</why_it_failed><lesson>Always che",
        "<lesson> </lesson><confidence>0.9</confidence>",
        "<lesson>...</lesson>",
        "The <lesson> comes third.\n<why_it_failed>A typo.</why_it_failed>",
        '{"lesson": "Always che',
        '{"lesson": null}',
        '{"a":' * 100_000,
    ],
    ids=lambda text: text[:30],
)
def test_a_fragment_or_a_refusal_is_no_analysis(text):
    assert parse_analysis(text) is None


def test_the_prompt_sent_back_as_its_own_answer_is_no_analysis():
    failure = Failure(project="p", role="r", cycle=1, task="t", error=reply(), signature="s")
    assert parse_analysis(root_cause_prompt(failure)) is None


def test_a_field_that_is_missing_is_not_made_up():
    parsed = parse_analysis(f"<lesson>{LESSON}</lesson>")
    assert (parsed.why_it_failed, parsed.next_time_approach) == ("", "")
    assert (parsed.root_cause, parsed.confidence) == ("other", UNSTATED_CONFIDENCE)


def test_a_lesson_about_entities_keeps_them():
    lesson = "Write &amp; for a bare & in HTML."
    assert parse_analysis(reply(lesson)).lesson == lesson


@pytest.mark.parametrize("cause", RootCause)
def test_each_root_cause_is_read_in_any_spelling(cause):
    spellings = [cause, cause.replace("_", " ").title(), f"**{cause.upper()}** (probably)"]
    assert {read_root_cause(text) for text in spellings} == {cause}


def test_an_unknown_root_cause_is_other():
    assert read_root_cause("cosmic rays") == "other"


@pytest.mark.parametrize(
    ("text", "share"),
    [
        *[(text, 0.85) for text in ("0.85", ".85", "0,85", "85%", "85", "8.5/10", "about 85 %")],
        ("1", 1),
        ("High", 0.8),
        ("-0.5", None),
        ("7", None),
        ("1/0", None),
        ("1e-05", 0),
        ("250%", None),
        ("unsure", None),
    ],
)
def test_confidence_is_read_in_any_notation(text, share):
    assert read_confidence(text) == share


@pytest.mark.parametrize(
    "declining",
    [
        "<no_lesson>It was a typo.</no_lesson>",
        "```xml\n<no_lesson>\n  It was a typo.\n</no_lesson>\n```",
        "I see no <lesson> here.\n\n<NO_LESSON>It was a typo.</NO_LESSON>",
        "<no_lesson>It was a typo.",
        "<no_lesson/> It was a typo.",
        '{"noLesson": "It was a typo."}',
    ],
)
def test_a_decline_is_read_with_its_reason(declining):
    assert (parse_decline(declining), parse_analysis(declining)) == ("It was a typo.", None)


def test_neither_a_lesson_nor_the_prompt_itself_declines():
    failure = Failure(project="p", role="r", cycle=1, task="t", error="e", signature="s")
    assert [parse_decline(each) for each in (reply(), root_cause_prompt(failure), "")] == [None] * 3
