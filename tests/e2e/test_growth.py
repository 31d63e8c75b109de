"""Nothing that Reflexion writes grows without end."""

import os
from pathlib import Path

import pytest

from reflexion_store.records import ModelCall
from tests.support.cli import cli_json
from tests.support.hooks import Session

pytestmark = pytest.mark.sqlite


def bytes_in(pattern):
    return sum(
        file.stat().st_size for file in Path(os.environ["REFLEXION_DB"]).parent.glob(pattern)
    )


@pytest.mark.slow
def test_huge_logs_from_a_hook_cost_little_disk_and_pruning_returns_it(project, store, monkeypatch):
    monkeypatch.setenv("REFLEXION_HOOK_TIMEOUT_S", "30")
    noise = "".join(
        f"[{n:06}] compiling module_{n}.c with flags -O2 -Wall\n" for n in range(38_000)
    )
    times, empty = 50, cli_json("prune")["bytesAfter"]
    for number in range(times):
        Session(project).fail(f"{noise}error: undefined symbol name_{number}", f"make t{number}")
    assert store.failures.count() == times
    assert "omitted" in store.failures.newest().error

    full = cli_json("prune")["bytesAfter"]
    assert (full - empty) / times < 40e6 / 500
    cli_json("prune", "--older-than", "0")
    assert bytes_in("*") < full - times * 5000


def test_the_write_ahead_file_shrinks_again_after_a_large_write(store):
    def add(size):
        store.model_calls.add(ModelCall(project="p", subject_id="f_1", model="m" * size))

    add(20 * 2**20)
    assert bytes_in("*-wal") > 20 * 2**20
    add(1)
    assert bytes_in("*-wal") <= 8 * 2**20
