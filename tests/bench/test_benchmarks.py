"""The benchmarks still run. They are too small here for their times to mean anything."""

import sys
from itertools import islice

import pytest

from bench import recall_speed, startup, stores, terminal
from bench.corpus.failures import LOG_CHARACTERS, case, cases, queries


@pytest.fixture
def printed_by(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(stores, "CACHE", tmp_path)

    def run(benchmark, *arguments):
        monkeypatch.setattr(sys, "argv", [benchmark.__name__, *arguments])
        benchmark.main()
        rows = (line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines())
        return {name: cells for name, *cells in rows}

    return run


def test_the_corpus_is_seeded_and_its_lessons_are_distinct():
    first = list(islice(cases(), 300))
    assert first[7] == case(7)
    assert len({each.lesson for each in first}) == len(first)


@pytest.mark.parametrize("length", [0, LOG_CHARACTERS])
def test_no_query_is_asked_twice_even_of_a_tiny_store(length):
    texts = [query.text for query in islice(queries(2, length), 300)]
    assert len(set(texts)) == len(texts)


@pytest.mark.slow
def test_startup_compares_with_an_empty_server(printed_by):
    rows = printed_by(startup, "--rounds", "2")
    assert float(rows["Start-up / an empty server's"][0]) > 0


@pytest.mark.slow
def test_recall_speed_times_queries_that_find_their_lessons(printed_by):
    rows = printed_by(recall_speed, "--sizes", "20", "--rounds", "4")
    assert int(rows["Repeats found"][0].rstrip("%")) >= 50


@pytest.mark.slow
def test_terminal_finds_the_error_in_a_flood(printed_by):
    rows = printed_by(terminal, "--rounds", "3", "--megabytes", "5")
    assert rows["Errors lost from the reply"][-1] == "yes"
