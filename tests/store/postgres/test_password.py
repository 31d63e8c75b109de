"""The database's password appears in no message, however it is written."""

import traceback
from contextlib import closing
from urllib.parse import quote

import pytest

from reflexion_store import StoreError, open_store
from reflexion_store.postgres.pool import address_of
from tests.support.cli import cli, cli_json
from tests.support.postgres import name_of, sql
from tests.support.server import ToolError


def all_that_is_said(url):
    with pytest.raises(StoreError) as raised:
        open_store(url)
    return "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://admin:zebra-quilt@{at}/postgres",
        "POSTGRES://admin:zebra%40quilt@{at}/postgres",
        "postgresql://admin@{at}/postgres?password=zebra%2Fquilt",
        "postgresql://admin@{at}/postgres?pass%77ord=zebra&sslpassword=quilt",
    ],
)
def test_a_wrong_password_is_refused_without_being_shown(postgres, form):
    at = f"127.0.0.1:{postgres.port}"
    said = all_that_is_said(form.format(at=at))
    assert f"postgresql://admin@{at}/postgres" in said
    assert "password authentication failed" in said
    assert "zebra" not in said
    assert "quilt" not in said


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:zebra@quilt@db/team",
        "postgresql://ann:zebra/quilt@db/team",
        "postgresql://ann:12/quilt@db/team",
        "postgresql://ann:zebra@quilt/x@db/team",
        "postgresql://ann:zebra%quilt@db/team",
        "postgresql://ann:zebra quilt@db/team",
        "postgresql://ann:zebra-quilt/team",
        "postgresql://ann:zebra-quilt@[::1/team",
        "postgresql://db?password=zebra@quilt",
        "postgresql://db:5432?password=zebra@quilt",
        "postgresql://db/team&password=zebra-quilt",
        "postgresql://db/team?password=zebra&quilt",
        "postgresql://db/team?password=zebra&quilt=1",
        "postgresql://ann:zebra\udc80quilt@db/team",
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(url):
    with pytest.raises(StoreError, match="percent-encode") as raised:
        address_of(url)
    said = "".join(traceback.format_exception(raised.value))
    assert "zebra" not in said
    assert "quilt" not in said


@pytest.mark.parametrize(
    ("url", "location"),
    [
        ("postgres://ann:x@[::1]:5433/team?sslmode=require", "postgresql://ann@[::1]:5433/team"),
        ("postgresql://db/team?user=ann&password=x", "postgresql://ann@db/team"),
        ("postgresql://ann%40corp:x@db/team", "postgresql://ann@corp@db/team"),
        ("postgresql:///team", "postgresql:///team"),
    ],
)
def test_the_location_names_the_user_host_and_database_only(url, location):
    assert address_of(url)[0] == location


def test_a_password_of_any_characters_works_once_it_is_encoded(postgres, as_member):
    password = "p@ss/w?rd&% é#"
    sql(as_member, f"ALTER ROLE CURRENT_USER PASSWORD '{password}'")
    with closing(
        open_store(as_member.replace(postgres.password, quote(password, safe="")))
    ) as store:
        assert store.failures.count() == 0


@pytest.mark.parametrize("in_query", [False, True])
def test_a_failure_that_quotes_the_url_leaves_no_password_behind(postgres, url, in_query):
    if in_query:
        url = f"{url.replace(f':{postgres.password}', '')}?password={postgres.password}"
    cli("terminal", "exec", f"echo 'error: cannot reach {url}'; exit 1", exit_code=1)
    exported = cli("export").stdout
    assert name_of(url) in exported
    assert postgres.password not in exported + str(cli_json("doctor"))


def test_a_server_says_what_is_wrong_but_not_the_password(postgres, start_server):
    server = start_server(REFLEXION_DB=postgres.url("missing"))
    with pytest.raises(ToolError, match='database "missing" does not exist') as raised:
        server.call("reflexion_stats")
    server.stop()
    assert postgres.password not in str(raised.value) + server.stderr()
