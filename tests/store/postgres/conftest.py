import os
from contextlib import closing

import pytest

from reflexion_store import open_store
from tests.support.postgres import Postgres, sql


@pytest.fixture
def url():
    """The database of `store`, `memory` and the servers."""
    return os.environ["REFLEXION_DB"]


@pytest.fixture
def blank(postgres):
    """A database that no store has been opened in."""
    url = postgres.create_database()
    yield url
    postgres.drop_database(url)


@pytest.fixture
def as_member(postgres, blank):
    """The URL of `blank` for a role that may make a schema there, and is no superuser."""
    [(name,)] = sql(blank, "SELECT current_database()")
    role = f"member_of_{name}"
    sql(blank, f"CREATE ROLE {role} LOGIN PASSWORD '{postgres.password}'")
    sql(blank, f"GRANT CREATE ON DATABASE {name} TO {role}")
    return postgres.url(name, role)


@pytest.fixture(scope="module")
def own_postgres():
    """A server that the module's tests may stop, if they start it again."""
    with Postgres() as server:
        yield server


@pytest.fixture
def own_store(own_postgres):
    with closing(open_store(own_postgres.create_database())) as opened:
        yield opened
