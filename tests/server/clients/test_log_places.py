"""Logs that a client has packed, or keeps in another place."""

import shutil
import sys
from pathlib import Path

import pytest

from reflexion.clients.logs import CUT, DAMAGED
from tests.support.cli import cli_json

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

pytestmark = pytest.mark.usefixtures("migrated")

LOGS = Path(__file__).parents[2] / "clients" / "logs"


@pytest.fixture
def packed(home):
    [log] = (LOGS / "codex").iterdir()
    file = home / ".codex/sessions/2026/12/26" / f"{log.name}.zst"
    file.parent.mkdir(parents=True)
    file.write_bytes(zstd.compress(log.read_bytes()))
    return file


@pytest.mark.parametrize("is_being_packed", [False, True])
def test_a_packed_log_of_codex_is_read_once(packed, is_being_packed):
    if is_being_packed:
        packed.with_suffix("").write_bytes(zstd.decompress(packed.read_bytes()))

    learned = cli_json("learn")

    assert (learned["commands"], learned["fixes"], learned["skipped"]) == (2, 1, {})


@pytest.mark.parametrize(("part", "cause"), [(slice(99), CUT), (slice(99, None), DAMAGED)])
def test_a_broken_packed_log_is_named(packed, part, cause):
    packed.write_bytes(packed.read_bytes()[part])

    assert cli_json("learn")["skippedLogs"] == {cause: [str(packed)]}


def test_the_logs_of_geminis_sandbox_are_read(home):
    folder = home / ".cache/.gemini/tmp/project"
    shutil.copytree(LOGS / "gemini", folder / "chats")
    (folder / ".project_root").write_text("/home/dev/project")

    assert cli_json("learn")["fixes"] == 1
