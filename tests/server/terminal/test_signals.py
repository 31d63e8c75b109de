import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexion.terminal import read_signals
from reflexion.terminal.signals.formats import Format
from reflexion.terminal.signals.reading import FAMILIES

CORPUS = Path(__file__).parents[4] / "shared/data/signals/outputs.jsonl"
TEXT = (Path(__file__).parent / "samples.txt").read_text(encoding="utf-8")
SAMPLES = re.findall(r"(?m)^\$ (.*?)(?:  # exit (\d+))?\n((?:(?!=>).*\n)*)=> ?(.*)", TEXT)


def read(command, exit_code, output):
    return read_signals(command, output.replace("→", "\t"), int(exit_code) if exit_code else None)


def summary(signal):
    figures = (signal.count, signal.percent, signal.name, signal.value, signal.unit)
    return " ".join([signal.type, *(str(figure) for figure in figures if figure is not None)])


@pytest.mark.parametrize(
    ("command", "exit_code", "output", "expected"), SAMPLES, ids=[sample[0] for sample in SAMPLES]
)
def test_a_sample_is_read_exactly(command, exit_code, output, expected):
    assert ", ".join(map(summary, read(command, exit_code, output))) == expected


def test_every_format_has_a_sample(monkeypatch):
    unused = {entry for family in FAMILIES for table in family for entry in table}
    real_read = Format.read

    def noting_use(entry, lines, command):
        if signals := real_read(entry, lines, command):
            unused.discard(entry)
        return signals

    monkeypatch.setattr(Format, "read", noting_use)
    for command, exit_code, output, _ in SAMPLES:
        read(command, exit_code, output)
    assert [(entry.tool, entry.pattern) for entry in unused] == []


def test_colours_and_windows_line_ends_make_no_difference():
    output = "\x1b[1m\x1b[31m1 failed\x1b[0m, \x1b[32m2 passed\x1b[0m in 0.1s\r\n"
    assert [(s.tool, s.count) for s in read_signals("pytest", output, 1)] == [
        ("pytest", 2),
        ("pytest", 1),
    ]


def test_a_report_in_one_long_line_of_json_is_read():
    report = [{"source": "x" * 500, "errorCount": 2}, {"errorCount": 1}]
    (signal,) = read_signals("eslint -f json", json.dumps(report, separators=(",", ":")), 1)
    assert signal.count == 3


@pytest.mark.parametrize(
    "piece", ["1", "1 ", "a:", "a.", " ", "1 skipped, ", "\x1b[", "\x1b]", "$(", "'"]
)
def test_an_endless_line_returns(piece):
    line = piece * (200_000 // len(piece))
    assert read_signals("make test lint bench " + line[:20_000], line * 10, 0) == []


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sampled_from(SAMPLES), st.sampled_from(["0", "9" * 200, "٣", "²", "1,2.3", "-1", ""]))
def test_odd_numbers_never_give_a_signal_that_cannot_be_stored(sample, number):
    command, exit_code, output, _ = sample
    for signal in read(command, exit_code, re.sub(r"\d+", number, output)):
        assert 0 <= (signal.count or 0) < 2**31
        assert 0 <= (signal.percent or 0) <= 100


@pytest.mark.skipif(not CORPUS.exists(), reason="The corpus is not beside the checkout.")
def test_every_capture_of_the_corpus_is_read_as_labelled():
    for case in map(json.loads, CORPUS.read_text(encoding="utf-8").splitlines()):
        output = f"{case['stdout']}\n{case['stderr']}"
        signals = read_signals(case["command"], output, case["exit_code"])
        found = {key: figure(key, signals) for key in case["expect"]}
        assert found == pytest.approx(case["expect"], abs=0.5), case["id"]
        assert case["expect"] or not signals, case["id"]


def figure(key, signals):
    counted = {
        "tests_passed": "test_pass",
        "tests_failed": "test_fail",
        "lint_errors": "lint_error",
    }
    if key in counted:
        return sum(signal.count for signal in signals if signal.type == counted[key])
    return {
        "build": next((s.type.removeprefix("build_") for s in signals if "build" in s.type), None),
        "coverage_percent": next((s.percent for s in signals if s.percent is not None), None),
        "perf": any(signal.type == "perf_metric" for signal in signals),
    }[key]
