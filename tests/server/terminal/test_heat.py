import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexion.terminal import Heat, Signal, SignalType
from reflexion.terminal.heat import heat_of, heat_over_time


def signals(**counts):
    return [Signal(SignalType(name), "tool", count) for name, count in counts.items()]


@pytest.mark.parametrize(
    ("score", "tier"),
    [
        (2, "hot"),
        (0.8, "hot"),
        (0.79, "warm"),
        (0.6, "warm"),
        (0.4, "neutral"),
        (0.2, "cool"),
        (0.19, "cold"),
    ],
)
def test_each_tier_starts_at_its_floor(score, tier):
    assert Heat.of(score).tier == tier


@pytest.mark.parametrize(
    ("found", "failed", "tier"),
    [
        (signals(test_pass=7), False, "hot"),
        (signals(test_pass=0), False, "hot"),
        (signals(build_success=None), False, "warm"),
        (signals(lint_error=0), False, "warm"),
        ([], False, "neutral"),
        ([], True, "cool"),
        (signals(test_fail=5), True, "cold"),
        (signals(build_failure=None), True, "cold"),
    ],
)
def test_a_run_has_the_tier_of_its_outcome(found, failed, tier):
    assert heat_of(found, failed=failed).tier == tier


@settings(derandomize=True, max_examples=60)
@given(st.dictionaries(st.sampled_from(SignalType), st.integers(0, 10_000)))
def test_a_failed_run_is_never_above_neutral(counts):
    assert heat_of(signals(**counts), failed=True).score < 0.6


@pytest.mark.parametrize(
    "outcome",
    [
        lambda n: signals(test_fail=n, test_pass=50 - n),
        lambda n: signals(test_fail=n, test_pass=50 - n, build_failure=None),
        lambda n: signals(test_fail=n),
        lambda n: signals(lint_error=n),
    ],
)
def test_fewer_failures_are_warmer(outcome):
    scores = [heat_of(outcome(count), failed=True).score for count in (40, 10, 3, 2, 1)]
    assert scores == sorted(set(scores))


def test_rising_coverage_is_warmer_than_falling():
    rose, fell = ([Signal(SignalType.COVERAGE_DELTA, "tool", delta=delta)] for delta in (3, -3))
    assert heat_of(rose, failed=False).score > heat_of(fell, failed=False).score


def test_recent_runs_count_most():
    assert heat_over_time([0.1, 0.1, 0.95]).score > heat_over_time([0.95, 0.95, 0.1]).score
    assert heat_over_time([]).tier == "neutral"
