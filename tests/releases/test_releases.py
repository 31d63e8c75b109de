"""What was stored with a release opens whole, and what was written against one keeps working."""

import gzip
import json
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from pydantic.alias_generators import to_camel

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
        if line["table"] != "additions" and name != "advice"  # These become showings.
    }


def assert_is_whole(memory, release, expected, tmp_path):
    memory.export_file(tmp_path / "again.jsonl", project="")
    assert fields_in(release / "backup.jsonl") - fields_in(tmp_path / "again.jsonl") == set()
    for query, wanted in expected["recalls"].items():
        assert [match.id for match in memory.query(query).matches][:1] == [wanted]


def schema_of(location):
    with closing(open_store(location)) as store:
        if "://" not in location:
            rows = store.db.rows("SELECT name, sql FROM sqlite_master ORDER BY name")
            # SQLite keeps each statement as it was written, with its quotes and spaces.
            return [(each["name"], re.sub(r'["\s]', "", each["sql"] or "")) for each in rows]
    columns = "SELECT table_name, column_name, data_type FROM information_schema.columns"
    indexes = "SELECT tablename, indexdef FROM pg_indexes"
    rows = sql(location, f"{columns} WHERE table_schema = 'reflexion' ORDER BY 1, 2")
    rows += sql(location, f"{indexes} WHERE schemaname = 'reflexion' ORDER BY 1, 2")
    # No migration makes these: each comes with the first vector of its model.
    return [row for row in rows if not row[0].startswith("search_graph_")]


def test_this_version_is_frozen():
    assert __version__ in [release.name for release in RELEASES], "Run `make freeze`."


def test_its_store_keeps_every_row_and_gets_todays_schema(old_store, expected, new_location):
    rows = dict(expected["rows"])
    with closing(open_store(old_store)) as store:
        if "showings" not in rows:
            assert store.showings.count(lesson_id="") == rows.pop("additions", 0)
        assert {name: getattr(store, name).count() for name in rows} == rows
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


# Beside what the frozen store of 0.2.0 holds: a reflection that was shown and helped, and two pins.
REFLECTION, FAILURE = "r_2d346988e4b3821b", "f_252c5cf7e59641c7"
AT = {"project": "shop", "created_at": "2026-12-29T04:33:52.400000+00:00"}
PIN = {"theme": "Pinned", "keywords": [], "roles": [], "is_global": 0, "pinned": 1, "retired": 0}
SHOWN = {"kind": "shown", "failure_id": FAILURE, "occasion": "one", "cause": ""}


def more_rows(release):
    records = (json.loads(line) for line in (release / "backup.jsonl").read_text().splitlines())
    [words] = (
        e["record"]["lesson"] for e in records if e.get("record", {}).get("id") == REFLECTION
    )
    return [
        ("events", AT | SHOWN | {"id": "e_1", "reflection_id": REFLECTION}),
        ("lessons", AT | PIN | {"id": "L008", "text": words, "source_id": REFLECTION}),
        ("lessons", AT | PIN | {"id": "L009", "text": "Mine.", "source_id": REFLECTION}),
    ]


@pytest.mark.parametrize("release", [RELEASES[1]], ids=["0.2.0"])
@pytest.mark.parametrize("source", ["store", "export"])
def test_what_it_told_becomes_showings_and_its_pins_follow(source, release, old_store, tmp_path):
    *lines, _ = (release / "backup.jsonl").read_text().splitlines()
    for table, row in more_rows(release):
        lines.append(json.dumps({"table": table, "record": {to_camel(k): row[k] for k in row}}))
        values = ", ".join("'" + str(each).replace("'", "''") + "'" for each in row.values())
        insert = f"INSERT INTO {'reflexion.' * ('://' in old_store)}{table} ({', '.join(row)})"
        if "://" in old_store:
            sql(old_store, f"{insert} VALUES ({values}) RETURNING id")
        else:
            with closing(sqlite3.connect(old_store)) as database, database:
                database.execute(f"{insert} VALUES ({values})")
    lines.append(json.dumps({"end": True, "records": len(lines) - 1}))
    (tmp_path / "old.jsonl").write_text("\n".join(lines))
    with Reflexion(db=old_store if source == "store" else None, project="shop") as memory:
        if source == "export":
            memory.import_file(tmp_path / "old.jsonl")
        advice = memory.stats().advice
        assert (advice.shown, advice.helped, advice.briefings, advice.characters) == (1, 0, 1, 252)
        assert [(e.applied, e.passed) for e in memory.show(REFLECTION).showings] == [("yes", True)]
        assert [e.passed for e in memory.show("i_cb988bf030059d64").showings] == [False]
        memory.edit(REFLECTION, lesson="Round once.")
        assert [memory.show(e).lesson.text for e in ("L008", "L009")] == ["Round once.", "Mine."]


def test_its_export_is_imported_whole(release, expected, tmp_path):
    with Reflexion(project=expected["project"]) as memory:
        assert memory.import_file(release / "backup.jsonl").notes == []
        assert_is_whole(memory, release, expected, tmp_path)


def test_its_export_is_refused_if_an_id_was_edited_into_a_list(release):
    text = re.sub(r'(?<="failureId": )"\w+"', "[]", (release / "backup.jsonl").read_text())
    assert "Nothing was imported" in cli("import", "-", input=text, exit_code=1).stderr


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
