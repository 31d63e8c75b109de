"""The fuzzer's oracles accept today's parsers, and notice a broken one."""

import json
from contextlib import closing
from functools import partial

import pytest

from bench.fuzz import oracles
from bench.fuzz.seeds import small_backups
from reflexion.service.transfer import loading
from reflexion.service.workspace import Workspace
from reflexion.terminal.signals import reading
from reflexion_prompts import elements
from reflexion_store import redaction
from reflexion_store.records import new_id
from reflexion_store.search import signatures
from tests.support.histories import accept_coverage, backup
from tests.support.samples import ERROR, TASK, analysis, reply


@pytest.fixture
def imports(project, new_location):
    with closing(Workspace(cwd=project, db=new_location())) as workspace:
        yield partial(oracles.imports, workspace)


@pytest.mark.parametrize(
    ("oracle", "text", "damage"),
    [
        (oracles.replies, reply("Use a < b."), (elements, "_text", str.strip)),
        (oracles.redaction, "password=hunter2", (redaction, "SHAPES", [])),
        (oracles.signatures, ERROR, (signatures, "read_lines", lambda text: text.split("\n"))),
        (oracles.signals, "pytest\n1 failed in 0.1s", (reading, "plain", str)),
    ],
    ids=["replies", "redaction", "signatures", "signals"],
)
def test_an_oracle_notices_a_broken_parser(monkeypatch, oracle, text, damage):
    oracle(text.encode())
    monkeypatch.setattr(*damage)
    signatures.signature.cache_clear()
    with pytest.raises(AssertionError):
        oracle(text.encode())
    signatures.signature.cache_clear()


def test_the_oracle_of_imports_notices_a_row_that_is_stored_twice(monkeypatch, memory, imports):
    memory.generate(TASK, ERROR, analysis=analysis())
    accept_coverage(memory)
    row = json.dumps({"error": ERROR}).encode()
    for data in (row, b"no table", *small_backups(backup().encode())):
        imports(data)
    monkeypatch.setattr(loading, "_digest", lambda *_: new_id(""))
    with pytest.raises(AssertionError, match="A second import"):
        imports(row)
