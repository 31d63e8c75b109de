"""A project that holds nothing yet is called new, since its name may be mistyped."""

import pytest

from tests.support.cli import cli, cli_json

KNOWN = "github.com/acme/billing-api"


@pytest.fixture(autouse=True)
def known(memory):
    memory.pin("Tag before you publish.", project=KNOWN)


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [
        (["note", "Lint first."], 0),
        (["pin", "Lint first."], 0),
        (["query", "tag"], 0),
        (["export"], 0),
        (["prune"], 0),
        (["token", "create", "ci"], 0),
        (["unpin", "L001"], 1),
    ],
)
def test_a_command_says_once_that_it_is_new_and_names_the_close_one(command, exit_code):
    said = cli(*command, "--project", "biling-api", exit_code=exit_code)
    assert f"biling-api is new: it has no records yet. Did you mean {KNOWN}?" in said.stderr
    assert "is new" not in said.stdout


def test_the_json_has_the_note_and_its_advice_mends_the_slip(memory):
    note, _ = cli_json("pin", "Lint first.", "--project", "Billing_API")["notes"]
    cli(*note.split("`")[1].split()[1:])
    assert "Lint first." in memory.briefing(project=KNOWN).text


def test_a_name_is_new_only_once_and_one_that_is_known_never(memory):
    assert cli_json("note", "Lint first.", "--project", "docs")["notes"] == [
        "The project docs is new: it has no records yet."
    ]
    memory.rename_project("docs", "manual")
    for name in ("docs", "manual", ".", "git@github.com:acme/billing-api.git"):
        assert cli("list", "--project", name).stderr == ""
    assert "Did you mean manual?" in cli("list", "--project", "dosc").stderr


def test_an_agent_is_told_only_of_a_likely_slip(server):
    def notes(project):
        return server.call("reflexion_generate", task="Ship", whatWorked="Lint.", project=project)

    assert KNOWN in notes("biling-api")["notes"][0]
    assert notes("docs")["notes"] == []
