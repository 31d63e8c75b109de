import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflexion.terminal import read_signals
from reflexion.terminal.signals.formats import Format
from reflexion.terminal.signals.tools import FAMILIES

CORPUS = Path(__file__).parents[4] / "shared/data/signals/outputs.jsonl"
TEXT = (Path(__file__).parent / "samples.txt").read_text(encoding="utf-8")
SAMPLES = re.findall(r"(?m)^\$ (.*?)(?:  # exit (\d+))?\n((?:(?!=>).*\n)*)=> ?(.*)", TEXT)
SUMMARIES = [
    "=== {1} failed, {0} passed in 0.1s ===",
    "test result: FAILED. {0} passed; {1} failed; 0 ignored",
    "{0} passing (2ms)\n{1} failing",
]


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


@given(st.sampled_from(SAMPLES), st.data())
def test_colours_anywhere_make_no_difference(sample, data):
    command, exit_code, output, _ = sample
    coloured = list(output)
    for at in data.draw(st.lists(st.integers(0, len(output)), min_size=1)):
        coloured.insert(at, "\x1b[1;31m")
    assert read(command, exit_code, "".join(coloured)) == read(command, exit_code, output)


@given(st.sampled_from(SAMPLES), st.sampled_from(["{}\r\n", "  {} \n\n", "50% done\r{}\n"]))
def test_line_ends_indentation_and_redrawn_lines_make_no_difference(sample, style):
    command, exit_code, output, _ = sample
    shown = "".join(style.format(line) for line in output.splitlines() if line)
    assert read(command, exit_code, shown) == read(command, exit_code, output)


@given(st.sampled_from(SAMPLES), st.sampled_from(["CI=1 {}", "timeout 60 {}", "cd app && {}"]))
def test_a_wrapper_makes_no_difference(sample, wrapper):
    command, exit_code, output, _ = sample
    assert read(wrapper.format(command), exit_code, output) == read(command, exit_code, output)


@given(st.sampled_from(SAMPLES), st.sampled_from(["cat a.log", "git log", "docker logs a | tail"]))
def test_showing_any_result_gives_no_signal(sample, command):
    assert read(command, *sample[1:3]) == []


@given(st.lists(st.tuples(st.integers(1, 10**6), st.integers(1, 10**6)), min_size=1), st.data())
def test_the_counts_of_several_runs_add_up(runs, data):
    summary_of = data.draw(st.sampled_from(SUMMARIES)).format
    signals = read_signals("make test", "\n".join(summary_of(*run) for run in runs), 1)
    assert [signal.count for signal in signals] == [sum(each) for each in zip(*runs, strict=True)]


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
