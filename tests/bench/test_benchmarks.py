"""The benchmarks still run. They are too small here for their times to mean anything."""

import gzip
import json
import sys

import pytest

from bench import hooks, imports, plan, recall_speed, startup, stores, terminal, wal


@pytest.fixture
def printed_by(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(stores, "CACHE", tmp_path)

    def run(benchmark, *arguments):
        monkeypatch.setattr(sys, "argv", [benchmark.__name__, *arguments])
        benchmark.main()
        rows = (line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines())
        return {name: cells for name, *cells in rows}

    return run


@pytest.mark.slow
def test_startup_compares_with_an_empty_server(printed_by):
    rows = printed_by(startup, "--size", "20", "--rounds", "2")
    assert float(rows["After ordinary hooks, 20 reflections"][0]) > 0


@pytest.mark.slow
def test_imports_times_the_first_stats(printed_by):
    assert float(printed_by(imports, "--size", "20")["The command, first / later"][0]) > 0


@pytest.mark.slow
def test_recall_speed_times_queries_that_find_their_lessons(printed_by):
    rows = printed_by(recall_speed, "--sizes", "20", "--rounds", "4")
    assert int(rows["Repeats found"][0].rstrip("%")) >= 50


@pytest.mark.slow
def test_hooks_are_compared_with_and_without_lesson_files(printed_by):
    rows = printed_by(hooks, "--size", "20", "--rounds", "2", "--lesson-files", "5")
    assert float(rows["A conversation starts: process, ratio"][0]) > 0


@pytest.mark.slow
def test_terminal_finds_the_error_in_a_flood(printed_by):
    rows = printed_by(terminal, "--rounds", "3", "--megabytes", "5")
    assert rows["Errors lost from the reply"][-1] == "yes"


@pytest.mark.slow
def test_our_checkpoints_lose_no_commit_in_a_widened_race(tmp_path):
    assert wal.round_of_loss(wal.OURS, tmp_path / "race.db", rounds=10) is None


def test_the_chance_of_failing_is_scored_on_projects_that_it_was_not_fitted_on(
    printed_by, tmp_path
):
    steps = [
        {"command": "pytest", "exit_code": 1, "output": "1 failed in 1s", "label": {}},
        {"command": "mypy", "exit_code": 0, "output": ""},
        {"edit": "cart.py", "added": ""},
    ]
    (tmp_path / "suite").mkdir()
    for name in ("one", "two"):
        session = json.dumps({"steps": steps * 10}).encode()
        (tmp_path / "suite" / f"{name}.jsonl.gz").write_bytes(gzip.compress(session))
    runs, own, _, base_rate = printed_by(plan, "--data", str(tmp_path))["all"]
    assert (runs, float(own) < float(base_rate)) == ("40", True)
