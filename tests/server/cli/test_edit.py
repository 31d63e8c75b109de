import shlex
import sys

import pytest

from tests.support.cli import cli
from tests.support.histories import accept_coverage
from tests.support.samples import ERROR, TASK, analysis

REPLACE = (
    "import pathlib, sys; old, new, name = sys.argv[1:]; file = pathlib.Path(name);"
    "file.write_text(file.read_text().replace(old, new))"
)


@pytest.fixture
def editor(monkeypatch):
    """Sets $EDITOR to one that replaces a text."""
    for name in ("VISUAL", "EDITOR"):
        monkeypatch.delenv(name, raising=False)
    return lambda *texts: monkeypatch.setenv(
        "EDITOR", shlex.join([sys.executable, "-c", REPLACE, *texts])
    )


@pytest.fixture
def reflection(memory):
    return memory.generate(TASK, ERROR, analysis=analysis()).reflection.id


def test_only_what_was_changed_in_the_editor_is_edited(memory, reflection, editor):
    editor("Print one item", "Print:\n\n## an item")
    assert cli("edit", reflection).stdout.startswith(f"Edited {reflection}: nextTimeApproach.\n")
    assert memory.show(reflection).reflection.next_time_approach.startswith("Print:\n\n## an item,")


def test_a_lesson_opens_in_the_editor_too(memory, editor):
    _, lesson = accept_coverage(memory)
    editor("no such text", "")
    assert cli("edit", lesson).stdout == "L001 is unchanged.\n"


def test_a_bad_value_from_the_editor_changes_nothing(memory, reflection, editor):
    editor("api_misuse", "bad luck")
    assert "root_cause" in cli("edit", reflection, exit_code=2).stderr
    assert not memory.show(reflection).events


def test_with_no_field_terminal_or_editor_it_names_a_flag(reflection, editor):
    assert "--lesson" in cli("edit", reflection, exit_code=2).stderr
