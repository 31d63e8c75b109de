import pytest

from tests.support.http import Caller, application, new_token


@pytest.fixture
def client(migrated):
    with application() as opened:
        yield opened


@pytest.fixture
def shop(client):
    """The holder of a token for the project `shop`."""
    return Caller(client, new_token("shop-ci", "--project", "shop"))


@pytest.fixture
def admin(client):
    """The holder of a token for every project."""
    return Caller(client, new_token("admin"))
