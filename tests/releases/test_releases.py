"""What was stored with a release opens whole, and what was written against one keeps working."""

import gzip
import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from reflexion import Reflexion, __version__
from reflexion.service.admin.tokens import authenticate
from reflexion_store import open_store
from tests.support.cli import cli
from tests.support.postgres import PREFIX, sql
from tests.support.samples import analysis
from tests.support.surface import breaks, surfaces

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


@pytest.fixture
def old_store(request, release, tmp_path):
    """The place of a copy of the release's store, of the kind that is under test."""
    if not request.config.getoption("postgres"):
        file = tmp_path / "reflexion.db"
        file.write_bytes(gzip.decompress((release / "sqlite.db.gz").read_bytes()))
        return str(file)
    url = request.getfixturevalue("postgres").create_database()
    dump = gzip.decompress((release / "postgres.sql.gz").read_bytes())
    psql = [PREFIX / "bin" / "psql", "--quiet", "--set=ON_ERROR_STOP=1", url]
    subprocess.run(psql, input=dump, capture_output=True, check=True)
    return url


def fields_in(backup):
    lines = map(json.loads, backup.read_text(encoding="utf-8").splitlines())
    return {
        (line["table"], line["record"]["id"], name, json.dumps(value))
        for line in lines
        for name, value in line.get("record", {}).items()
    }


def assert_is_whole(memory, release, expected, tmp_path):
    memory.export_file(tmp_path / "again.jsonl", project="")
    assert fields_in(release / "backup.jsonl") - fields_in(tmp_path / "again.jsonl") == set()
    for query, wanted in expected["recalls"].items():
        assert [match.id for match in memory.query(query).matches][:1] == [wanted]


def schema_of(location):
    with closing(open_store(location)) as store:
        if "://" not in location:
            return store.db.rows("SELECT name, sql FROM sqlite_master ORDER BY name")
    columns = "SELECT table_name, column_name, data_type FROM information_schema.columns"
    indexes = "SELECT tablename, indexdef FROM pg_indexes"
    rows = sql(location, f"{columns} WHERE table_schema = 'reflexion' ORDER BY 1, 2")
    rows += sql(location, f"{indexes} WHERE schemaname = 'reflexion' ORDER BY 1, 2")
    # No migration makes these: each comes with the first vector of its model.
    return [row for row in rows if not row[0].startswith("search_graph_")]


def test_this_version_is_frozen():
    assert __version__ in [release.name for release in RELEASES], "Run `make freeze`."


def test_its_store_keeps_every_row_and_gets_todays_schema(old_store, expected, new_location):
    with closing(open_store(old_store)) as store:
        assert {name: getattr(store, name).count() for name in expected["rows"]} == expected["rows"]
        assert authenticate(store, expected["madeUpToken"]).name == "ci"
    assert schema_of(old_store) == schema_of(new_location())


@pytest.mark.parametrize("embeddings", ["off", "Xenova/all-MiniLM-L6-v2"])
def test_its_store_recalls_and_takes_more(
    old_store, release, expected, tmp_path, monkeypatch, embeddings
):
    monkeypatch.setenv("REFLEXION_EMBEDDINGS", embeddings)
    cli("doctor")  # This downloads the model.
    with Reflexion(db=old_store, project=expected["project"]) as memory:
        assert_is_whole(memory, release, expected, tmp_path)
        assert memory.query("anything").semantic is (embeddings != "off")
        assert memory.evaluate(expected["openTask"], "Subtracted it.", success=True).verified
        again = memory.generate("Total", next(iter(expected["recalls"])), analysis=analysis())
        assert again.status == "merged"
        assert memory.show(again.failure_id).failures[0].repeated


@pytest.mark.parametrize("source", ["store", "export"])
def test_its_fixes_are_found_by_their_causes(source, old_store, release, expected, project):
    (project / "check.sh").write_text("exit 1")  # Its edit has been undone.
    with Reflexion(
        db=old_store if source == "store" else None, project=expected["project"]
    ) as memory:
        if source == "export":
            memory.import_file(release / "backup.jsonl")
        fixes = memory.list().fixes
        assert len(fixes) >= expected["rows"]["fixes"] > 0
        for fix in fixes:
            assert fix.cause
            error = memory.show(fix.id).failures[0].error
            assert fix.id in [each.id for each in memory.query(error).fixes]


def test_its_export_is_imported_whole(release, expected, tmp_path):
    with Reflexion(project=expected["project"]) as memory:
        assert memory.import_file(release / "backup.jsonl").notes == []
        assert_is_whole(memory, release, expected, tmp_path)


def test_its_tools_commands_and_python_names_all_remain(release):
    for name, current in surfaces().items():
        assert breaks((release / f"{name}.txt").read_text().splitlines(), current) == []


def test_a_removal_and_a_new_demand_are_breaks_and_an_addition_is_none():
    released = ["ask takes query : string", "ask takes query is required", "ask takes k : integer"]
    added = ["ask takes role : string", "tell takes text : string", "tell takes text is required"]
    assert breaks(released, [released[0], released[2], *added]) == []
    assert breaks(released, [*released[:2], "ask takes role is required"]) == [
        "gone: ask takes k : integer",
        "new: ask takes role is required",
    ]
