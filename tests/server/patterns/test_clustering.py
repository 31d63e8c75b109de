import random
from dataclasses import replace

import pytest

from reflexion.patterns import mine
from tests.support.observations import ids, observe

COVERAGE = [
    (
        "Testing coverage improves code quality",
        "Added tests improved coverage and quality",
        "More test coverage means better quality",
        "Quality improved after testing coverage went up",
    ),
    (
        "Tests raise quality",
        "Higher coverage gave us a higher quality release",
        "Writing unit tests for the parser lifted its coverage and its quality",
        "Well tested and covered modules have fewer quality problems",
    ),
    (
        "When we extended the test suite over billing, coverage rose and so did quality.",
        "Quality of the importer got better once its edge cases were covered by tests.",
        "Measure coverage in CI: untested branches are where quality slips.",
        "Raising test coverage before a refactor protects code quality for everyone downstream.",
    ),
]
COORDINATION = [
    (
        "Coordinate with QA before merging",
        "Early QA coordination prevents rework",
        "Coordinating with engineering speeds up triage",
        "Engineering coordination improves test plans",
    ),
    (
        "Coordination with QA caught bugs early",
        "Coordinate the release schedule with the QA team",
        "Coordinating with engineering clarified requirements",
        "Better coordination with engineers reduces duplicate reports",
    ),
    (
        "Coordinate with QA before changing the API contract so their fixtures stay valid",
        "Schema migrations go smoother when coordinated with QA a sprint ahead",
        "Coordinate with engineering on which builds are stable enough for regression runs",
        "Flaky environments were resolved by coordinating deploy windows with engineering",
    ),
    (
        "Working with QA early improves coordination",
        "Coordination between engineering and QA prevents bugs",
        "Engineering and QA should coordinate on releases",
        "Pairing with engineering improved team coordination",
    ),
]
ABROAD = {
    "Chinese": (
        ("部署之前先运行数据库迁移", "数据库迁移必须在部署前完成", "忘记数据库迁移导致部署失败"),
        ("图片上传之前需要压缩", "会议的时间不要太长", "缓存的键必须包含版本"),
    ),
    "Japanese": (
        (
            "デプロイの前に移行を実行する",
            "移行を忘れるとデプロイが失敗する",
            "移行はデプロイより先",
        ),
        ("画像は圧縮してから送る", "会議は短くする", "キャッシュには期限をつける"),
    ),
    "German": (
        (
            "Die Migration muss vor dem Deployment laufen",
            "Ohne die Migration scheitert das Deployment",
            "Das Deployment wartet auf die Migration",
        ),
        ("Die Bilder sind zu groß", "Die Treffen sind zu lang", "Die Preise sind zu hoch"),
    ),
    "Russian": (
        ("Запускайте миграции базы", "Миграция базы нужна всегда", "Без миграций база падает"),
        ("Сжимайте картинки для сайта", "Пишите журнал для команды", "Ставьте срок для кэша"),
    ),
    "Hindi": (
        ("तैनाती पहले माइग्रेशन चलाएँ", "माइग्रेशन बिना तैनाती विफल", "तैनाती माइग्रेशन माँगती"),
        ("तस्वीरें छोटी रखें", "बैठक जल्दी खत्म करें", "कीमतें साफ़ लिखें"),
    ),
}


def patterns(observations, **options):
    return [cluster for cluster in mine(observations, **options) if cluster.confidence >= 0.5]


@pytest.mark.parametrize("crowded", [False, True])
@pytest.mark.parametrize("lessons", COVERAGE)
def test_four_wordings_of_one_lesson_are_a_pattern(lessons, crowded, unrelated):
    related = observe(*lessons)
    (pattern,) = patterns(related + (unrelated if crowded else []))
    assert set(pattern.reflection_ids) == ids(related)
    assert not pattern.cross_role


@pytest.mark.parametrize("crowded", [False, True])
@pytest.mark.parametrize("lessons", COORDINATION)
def test_two_roles_that_share_little_but_a_subject_are_a_pattern(lessons, crowded, unrelated):
    related = observe(*lessons, roles=("engineering", "engineering", "qa", "qa"))
    (pattern,) = patterns(related + (unrelated if crowded else []))
    assert set(pattern.reflection_ids) == ids(related)
    assert pattern.cross_role
    assert pattern.role_distribution == {"engineering": 2, "qa": 2}


@pytest.mark.parametrize("method", ["keyword", "jaccard"])
def test_unrelated_lessons_of_one_role_give_no_cluster(method, unrelated):
    assert mine(unrelated, method=method) == []


def test_three_lessons_that_share_one_word_are_not_a_pattern():
    lessons = ("Rotate the server keys", "Server rooms need cooling", "Tip the server at lunch")
    assert patterns(observe(*lessons)) == []


def test_the_words_of_all_advice_do_not_make_a_pattern():
    subjects = ("DNS records", "font licences", "invoice totals", "thread pools", "SSH keys")
    assert patterns(observe(*(f"Always remember to check {each} first" for each in subjects))) == []


def test_a_chain_of_pairs_is_not_a_pattern():
    lessons = ("Cache fonts", "Licence fonts", "Licence photos", "Cache photos")
    assert patterns(observe(*lessons)) == []


def test_a_lesson_that_only_touches_a_theme_stays_out_of_it():
    related = observe(*COVERAGE[0])
    stray = observe("Insurance coverage lapses when invoices go unpaid", prefix="s")
    (pattern,) = patterns(related + stray)
    assert set(pattern.reflection_ids) == ids(related)


@pytest.mark.parametrize("language", ABROAD)
def test_other_languages_cluster_by_subject(language):
    lessons, others = ABROAD[language]
    related = observe(*lessons)
    (pattern,) = patterns(related + observe(*others, prefix="o"))
    assert set(pattern.reflection_ids) == ids(related)
    assert all(keyword in " ".join(lessons).lower() for keyword in pattern.keywords)


def test_what_every_failed_test_prints_does_not_make_a_pattern():
    frames = "\n\tat org.junit.Assert.fail(Assert.java:9)\n\tat org.junit.Runner.run(Runner.java:4)"
    verdicts = [
        f"junit.framework.AssertionFailedError: expected:<{n}> but was:<null>" for n in "123"
    ]
    bare = ["java.lang.NullPointerException"] * 3
    assert mine(observe(*(line + frames for line in verdicts + bare))) == []


def test_error_lines_cluster_by_cause():
    apt = observe(*(f"E: Unable to locate package {name}" for name in ("vim", "jq", "gcc")))
    disk = observe(*(f"write /tmp/{n}: no space left on device" for n in range(3)), prefix="d")
    found = {frozenset(pattern.reflection_ids) for pattern in patterns(apt + disk)}
    assert found == {frozenset(ids(apt)), frozenset(ids(disk))}


def test_a_merged_reflection_counts_once_for_each_occurrence():
    (once,) = observe("Activate the virtualenv before running pytest")
    (pattern,) = patterns([replace(once, role=role) for role in ("qa", "qa", "ops", "ops")])
    assert (pattern.size, pattern.reflection_ids, pattern.cohesion) == (4, ("r0",), 1.0)
    assert pattern.cross_role


def test_jaccard_links_a_chain_that_shares_most_keywords_step_by_step():
    words = ["amber", "birch", "cedar", "daisy", "elder", "fern", "gorse"]
    chain = observe(*(" ".join(words[start : start + 3]) for start in range(5)))
    assert [cluster.size for cluster in mine(chain, method="jaccard")] == [5]
    assert max(cluster.size for cluster in mine(chain, min_cluster_size=1)) < 5


def test_the_commonest_mistake_of_a_large_store_is_one_pattern():
    dice = random.Random(0)
    names = ("".join(dice.choices("bcdfgklmnp", k=8)) for _ in range(2500))
    same = observe(*(f"Apply database migrations before booting the {n} server" for n in names))
    (pattern,) = patterns(same)
    assert pattern.size == len(same)
