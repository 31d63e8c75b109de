"""One fact that a command's output states."""

from dataclasses import dataclass
from enum import StrEnum


class SignalType(StrEnum):
    TEST_PASS = "test_pass"
    TEST_FAIL = "test_fail"
    LINT_ERROR = "lint_error"
    BUILD_SUCCESS = "build_success"
    BUILD_FAILURE = "build_failure"
    COVERAGE_DELTA = "coverage_delta"
    PERF_METRIC = "perf_metric"


@dataclass(frozen=True, slots=True)
class Signal:
    """Tests and lint have a `count`, coverage a `percent`, and a metric `name`, `value`, `unit`.

    `delta` is left for a caller that knows the last run. A count of 0 is a clean linter, or
    a test runner that passed without saying how many tests it ran.
    """

    type: SignalType
    tool: str
    count: int | None = None
    percent: float | None = None
    delta: float | None = None
    name: str | None = None
    value: float | None = None
    unit: str | None = None

    @property
    def is_problem(self) -> bool:
        if self.type in (SignalType.TEST_FAIL, SignalType.LINT_ERROR):
            return bool(self.count)
        return self.type is SignalType.BUILD_FAILURE
