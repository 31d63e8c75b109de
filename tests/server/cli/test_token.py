import re

import pytest

from reflexion.text.redact import redact
from tests.support.cli import cli, cli_json


def test_a_token_is_printed_once_alone_on_stdout_and_kept_only_as_a_hash(store):
    token = cli("token", "create", "ci").stdout.strip()
    assert re.fullmatch(r"rfx_\w{64}", token)
    assert token not in redact(f"it printed {token}")
    assert token[4:] not in str(store.db.rows("SELECT * FROM tokens"))
    assert token not in cli("token", "list").output + cli("export").output


def test_tokens_are_listed_with_their_reach_until_they_are_revoked(project):
    cli("token", "create", "ops")
    cli("token", "create", "ana@laptop", "--project", ".", "--read-only")
    listed = cli_json("token", "list")["tokens"]
    assert [(each["name"], each["project"], each["readOnly"]) for each in listed] == [
        ("ops", None, False),
        ("ana@laptop", str(project), True),
    ]
    assert "every project" in cli("token", "list").stdout
    cli("token", "revoke", "ops")
    assert "ops" not in cli("token", "list").stdout.split()
    assert "No token is named ops" in cli("token", "revoke", "ops", exit_code=1).stderr


def test_a_name_is_taken_once():
    cli("token", "create", "ci")
    assert "There is a token named ci" in cli("token", "create", "ci", exit_code=2).stderr


@pytest.mark.parametrize("project", ["", " "])
def test_an_empty_project_does_not_grant_every_project(project, store):
    cli("token", "create", "ci", "--project", project, exit_code=2)
    assert store.tokens.count() == 0


def test_a_token_given_in_place_of_its_name_is_not_echoed():
    token = cli_json("token", "create", "ci")["token"]
    assert token not in cli("token", "revoke", token, exit_code=2).output
