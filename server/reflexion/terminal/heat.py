"""One number, from 0 to 1, for how close a run is to done."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from reflexion.terminal.signals import Signal, SignalType

NEUTRAL = 0.5
RECENCY = 0.5
TIMED_OUT, BROKEN, FAILED_UNREAD, CLEAN, TESTS_PASS = 0.1, 0.05, 0.25, 0.7, 0.95
MOST_FOR_COVERAGE = 0.05
# Each range is the heat with countless linter findings, and what is added if there is only one.
FAILED_BESIDE_PASSING_TESTS, FAILED_ON_FINDINGS = (0.4, 0.15), (0.2, 0.19)
PASSED_WITH_TESTS, PASSED_WITHOUT_TESTS = (0.65, 0.09), (0.3, 0.09)
# What is added to BROKEN when tests fail.
FOR_PASSING_SHARE, FOR_FEW_FAILURES, FOR_FEW_PROBLEMS = 0.35, 0.1, 0.04


class Tier(StrEnum):
    HOT = "hot"
    WARM = "warm"
    NEUTRAL = "neutral"
    COOL = "cool"
    COLD = "cold"


FLOORS = ((0.8, Tier.HOT), (0.6, Tier.WARM), (0.4, Tier.NEUTRAL), (0.2, Tier.COOL))


@dataclass(frozen=True, slots=True)
class Heat:
    score: float
    tier: Tier

    @classmethod
    def of(cls, score: float) -> "Heat":
        score = round(min(1.0, max(0.0, score)), 3)
        return cls(score, next((tier for floor, tier in FLOORS if score >= floor), Tier.COLD))


def heat_of(signals: Iterable[Signal], *, failed: bool, timed_out: bool = False) -> Heat:
    """The heat of one run. A run that failed is never above neutral."""
    if timed_out:
        return Heat.of(TIMED_OUT)
    counts: Counter[SignalType] = Counter()
    coverage_change = 0.0
    for signal in signals:
        counts[signal.type] += 1 if signal.count is None else signal.count
        coverage_change += signal.delta or 0
    if failed or counts[SignalType.TEST_FAIL] or counts[SignalType.BUILD_FAILURE]:
        return Heat.of(_failing(counts))
    for_coverage = min(MOST_FOR_COVERAGE, max(-MOST_FOR_COVERAGE, coverage_change / 100))
    return Heat.of(_passing(counts) + for_coverage)


def heat_over_time(scores: Sequence[float]) -> Heat:
    """A command's heat from its scores, oldest first. Each run weighs twice the one before."""
    if not scores:
        return Heat.of(NEUTRAL)
    weights = [RECENCY**age for age in reversed(range(len(scores)))]
    total = sum(score * weight for score, weight in zip(scores, weights, strict=True))
    return Heat.of(total / sum(weights))


def _failing(counts: Counter[SignalType]) -> float:
    passed, failed = counts[SignalType.TEST_PASS], counts[SignalType.TEST_FAIL]
    findings = counts[SignalType.LINT_ERROR]
    # Maven and Gradle call the build failed when a test fails, so the tests speak first.
    if failed:
        share = passed / (passed + failed)
        for_passing = share * (FOR_PASSING_SHARE + FOR_FEW_FAILURES * _few(failed))
        return BROKEN + for_passing + FOR_FEW_PROBLEMS * _few(failed + findings)
    if counts[SignalType.BUILD_FAILURE]:
        return BROKEN
    if passed:
        return _within(FAILED_BESIDE_PASSING_TESTS, 1 + findings)
    return _within(FAILED_ON_FINDINGS, findings) if findings else FAILED_UNREAD


def _passing(counts: Counter[SignalType]) -> float:
    if findings := counts[SignalType.LINT_ERROR]:
        has_tests = counts[SignalType.TEST_PASS]
        return _within(PASSED_WITH_TESTS if has_tests else PASSED_WITHOUT_TESTS, findings)
    if SignalType.TEST_PASS in counts:
        return TESTS_PASS
    if counts[SignalType.BUILD_SUCCESS] or SignalType.LINT_ERROR in counts:
        return CLEAN
    return NEUTRAL


def _within(heat_range: tuple[float, float], findings: int) -> float:
    lowest, width = heat_range
    return lowest + width * _few(findings)


def _few(count: int) -> float:
    """1 for a single problem, falling towards 0 slowly enough that 40 and 50 still differ."""
    return float(count**-0.5)
