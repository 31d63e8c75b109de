"""Which store a location names."""

import sys

import pytest

from reflexion_store import StoreError, open_store


@pytest.mark.parametrize(
    "location",
    [
        "mysql://ann:zebra@db/team",
        "postgresql+psycopg://ann:zebra@db/team",
        "postgresql:/ann:zebra@db/team",
        "'postgresql://ann:zebra@db/team'",
        "host=db password=zebra",
    ],
)
def test_what_is_neither_a_path_nor_our_url_is_refused_and_not_quoted(project, location):
    with pytest.raises(StoreError, match="starts with postgresql://") as raised:
        open_store(location)
    assert "zebra" not in str(raised.value)
    assert not list(project.iterdir())


def test_a_missing_driver_says_how_to_install_it(monkeypatch):
    with monkeypatch.context() as patch:
        for name in [name for name in sys.modules if name.startswith("reflexion_store.postgres.")]:
            patch.delitem(sys.modules, name)
        patch.setitem(sys.modules, "psycopg", None)
        with pytest.raises(StoreError, match=r"pipx install --force '\.\[postgres\]'"):
            open_store("postgresql://127.0.0.1/team")
