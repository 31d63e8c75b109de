import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexion.patterns import Observation, band_of, mine
from tests.support.observations import ids, observe

LOCKFILE = "Commit the lockfile with every dependency change"
TIMEZONE = "Store timestamps in UTC, never local time"


@pytest.mark.parametrize(
    ("confidence", "band"), [(0.8, "high"), (0.799, "review"), (0.5, "review"), (0.499, "emerging")]
)
def test_bands_include_their_lower_edge(confidence, band):
    assert band_of(confidence) == band


@pytest.mark.parametrize(
    ("size", "options", "confidence"),
    [
        (5, {}, 0.8),
        (12, {}, 1.0),
        (5, {"recent_window": 2}, 0.68),
        (5, {"latest_cycle": 54}, 0.64),
        (5, {"latest_cycle": 55}, 0.6),
    ],
)
def test_confidence_weighs_size_cohesion_and_recency(size, options, confidence):
    (cluster,) = mine(observe(*[LOCKFILE] * size), **options)
    assert (cluster.confidence, cluster.band) == (confidence, band_of(confidence))


def test_consistency_is_the_share_of_the_commonest_outcome():
    first, *others = observe(*[LOCKFILE] * 4)
    assert mine([replace(first, outcome="failure"), *others])[0].consistency == 0.75


def test_a_second_role_needs_two_members_to_make_a_cluster_cross_role():
    (cluster,) = mine(observe(*[LOCKFILE] * 3, roles=("qa", "ops")))
    assert (cluster.cross_role, cluster.roles) == (False, ("qa", "ops"))


@pytest.mark.parametrize(("one", "other"), [(LOCKFILE, TIMEZONE), (TIMEZONE, LOCKFILE)])
def test_cross_role_clusters_come_first_among_equals(one, other):
    first, second = mine(observe(*[one] * 4) + observe(*[other] * 4, roles="ab", prefix="x"))
    assert first.confidence == second.confidence
    assert (first.cross_role, second.cross_role) == (True, False)


def test_clusters_below_the_minimum_size_are_left_out():
    pair = observe(LOCKFILE, LOCKFILE)
    assert mine(pair) == []
    assert [cluster.size for cluster in mine(pair, min_cluster_size=2)] == [2]


def test_the_most_central_reflection_comes_first():
    lessons = ("Alert on disk quota", "Watch the disk quota of backups", "Disk quota backups alert")
    assert mine(observe(*lessons))[0].reflection_ids[0] == "r2"


def test_an_unknown_method_is_refused_with_the_choices():
    with pytest.raises(ValueError, match="keyword, hybrid, jaccard"):
        mine([], method="magic")


def test_hybrid_without_embeddings_is_refused():
    with pytest.raises(ValueError, match="Pass `embed`"):
        mine([], method="hybrid")


def embed_by_subject(texts):
    """Puts the lessons on sleep on one axis, and each other lesson on its own."""
    on_sleep = ("sleep", "pause", "delay")
    axes = [0 if any(w in text for w in on_sleep) else i for i, text in enumerate(texts, 1)]
    return np.eye(len(texts) + 1, dtype=np.float32)[axes]


def test_hybrid_joins_lessons_that_share_a_meaning_but_no_word(unrelated):
    related = observe("Never sleep in specs", "A fixed pause is flaky", "Poll rather than delay")
    assert mine(related + unrelated) == []
    (cluster,) = mine(related + unrelated, method="hybrid", embed=embed_by_subject)
    assert set(cluster.reflection_ids) == ids(related)


def test_hybrid_goes_by_keywords_where_the_model_cannot_read():
    related = observe(
        "部署之前先运行数据库迁移", "数据库迁移必须在部署前完成", "忘记数据库迁移导致部署失败"
    )
    others = observe("图片上传需要压缩", "会议时间不要太长", "缓存必须包含版本", prefix="o")
    (cluster,) = mine(related + others, method="hybrid", embed=lambda t: np.ones((len(t), 1)))
    assert set(cluster.reflection_ids) == ids(related)


def test_huge_lessons_are_read_only_in_part():
    lines = ("at " + "a:" * 10**6, "a-" * 10**6, "expected:" * 10**5, "lock file " * 10**5)
    clusters = mine(observe(*lines * 3))
    assert clusters
    assert all(len(cluster.suggested_lesson) <= 1001 for cluster in clusters)


PIECES = (
    "cache lock test Tests retry sign-off a.B 数据库 — ; . \n İß ﬁle \ud800 \x00 L1: expected:<"
)
TEXTS = st.lists(st.sampled_from(PIECES.split(" ")) | st.text(max_size=4), max_size=8).map(" ".join)
FIELDS = st.tuples(TEXTS, st.sampled_from(["qa", "ops", ""]), st.integers(0, 99), TEXTS)


@settings(derandomize=True, deadline=None, max_examples=120, database=None)
@given(st.lists(FIELDS, max_size=12), st.sampled_from(["keyword", "hybrid", "jaccard"]))
def test_any_text_gives_disjoint_named_clusters_whatever_the_order(rows, method):
    observations = [
        Observation(f"r{i}", lesson, role, cycle, "success", advice)
        for i, (lesson, role, cycle, advice) in enumerate(rows)
    ]
    options = {"method": method, "embed": embed_by_subject, "min_cluster_size": 1}
    clusters = mine(observations, **options)
    assert clusters == mine(reversed(observations), **options)
    members = [each for cluster in clusters for each in cluster.reflection_ids]
    assert len(members) == len(set(members))
    for cluster in clusters:
        assert all((cluster.theme, cluster.keywords, cluster.suggested_lesson))
        assert 0 <= cluster.confidence <= 1


SCRIPT = """
import random, sys
from reflexion.patterns import Observation, mine
dice = random.Random(0)
words = ["".join(dice.choices("bdgkmoua", k=6)) for _ in range(60)]
print(mine(Observation(str(i), " ".join(dice.sample(words, 6)), "qa", i, "ok") for i in range(150)))
assert not {"numpy", "scipy"} & set(sys.modules)
"""


def test_keyword_mining_needs_no_numpy_and_ignores_the_hash_seed():
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT], env=os.environ | {"PYTHONHASHSEED": s}
        )
        for s in "12"
    )
    assert b"Cluster(" in first
    assert first == second
