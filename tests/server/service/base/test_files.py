from io import BytesIO

import pytest

from reflexion.service.base.files import read_text

GERMAN = "Fehler: „Maß“ für Größe ungültig"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_text_is_read_in_its_own_encoding(encoding):
    assert read_text(BytesIO(GERMAN.encode(encoding)), "The log") == GERMAN


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("KeyError".encode("utf-16")[:-1], "KeyErro\ufffd"),
        ("Größe ".encode() + b"\xff", "Größe \ufffd"),
        (b"a\0KeyError: no cost!", "a\0KeyError: no cost!"),
    ],
)
def test_a_stray_byte_spoils_nothing_around_it(data, text):
    assert read_text(BytesIO(data), "The log") == text
