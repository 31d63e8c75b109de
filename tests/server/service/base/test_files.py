from io import BytesIO

import pytest

from reflexion import InvalidInput
from reflexion.service.base.files import read_text

GERMAN = "Fehler: „Maß“ für Größe ungültig"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_text_is_read_in_its_own_encoding(encoding):
    assert read_text(BytesIO(GERMAN.encode(encoding)), "The log") == GERMAN


@pytest.mark.parametrize("data", ["KeyError".encode("utf-16")[:-1], "Größe ".encode() + b"\xff"])
def test_where_the_encoding_cannot_be_told_the_message_says_to_save_as_utf8(data):
    with pytest.raises(InvalidInput, match=r"The log .* Save it as UTF-8"):
        read_text(BytesIO(data), "The log")


def test_a_log_full_of_symbols_is_not_taken_for_windows_1252():
    log = "=== RUN   TestCart_Total\n✓ Created branch 'cart/v1'\n--- PASS: TestCart_Total (0.00s)\n"
    assert read_text(BytesIO(log.encode()), "The log") == log
