"""The manual's examples run, and print what they show."""

import json
import re
import shlex
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from reflexion import load_reflection_report
from reflexion.cli import main
from tests.support.cli import cli_json
from tests.support.pages import PAGES, blocks, read
from tests.support.samples import ERROR, TASK, analysis

WRITTEN = [page for page in PAGES if page.name != "cli.md"]
NEEDS_MORE = re.compile(r"dashboard|serve|heal|doctor|[|>]|&&|postgresql:|mine.jsonl")
"""These wait for a person, or need another program. They are tested elsewhere."""
THEMES = (
    "Run database migrations inside one transaction",
    "Pin the browser version for screenshots",
    "Rotate signing keys before certificates expire",
)


def on(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: page.name)


def programs_on(page):
    return [block for block in blocks(page, "python") if "import " in block]


def commands_on(page):
    lines = re.findall(r"(?m)^reflexion .*", "".join(blocks(page, "sh")))
    return [line for line in lines if not NEEDS_MORE.search(line.partition("#")[0])]


@pytest.fixture(autouse=True)
def a_project_with_pytest(project, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    (project / "test_it.py").write_text("def test_it(): pass")


@pytest.fixture
def real_ids(memory, project, monkeypatch):
    """What the examples take for granted, and a real id for each one that they make up."""
    monkeypatch.setenv("EDITOR", "true")
    (project / "plan.md").write_text("Train on last year's sales.")
    (project / "old-laptop" / "logs").mkdir(parents=True)
    for theme in THEMES:
        for ending in ("always", "everywhere", "too"):
            memory.generate("Release", what_worked=f"{theme} {ending}.")
    first, second, third = memory.patterns(threshold=0).patterns
    memory.accept(third.id)
    reflection = memory.generate(TASK, ERROR, analysis=analysis()).reflection
    return {"p_3fa9": first.id, "p_81c2": second.id, "r_9f2c": reflection.id}


@on(filter(programs_on, WRITTEN))
def test_python_runs_and_prints_what_its_comments_say(page, capsys):
    names = {}
    for program in programs_on(page):
        exec(program, names)
        said = re.findall(r"print\(.*\)  # (.*)", program)
        assert [line for line in capsys.readouterr().out.splitlines() if line in said] == said


@on(filter(commands_on, WRITTEN))
def test_commands_run(page, real_ids):
    for line in commands_on(page):
        _, *words = shlex.split(line, comments=True)
        result = CliRunner().invoke(main, [real_ids.get(word, word) for word in words])
        assert result.exit_code == (3 if words[0] == "review" else 0), (line, result.output)


def test_every_command_and_flag_that_is_mentioned_exists():
    code = [block for page in WRITTEN for block in blocks(page, "sh")]
    code += [span for page in WRITTEN for span in re.findall(r"`[^`\n]+`", read(page))]
    mentions = re.findall(r"(?m)(?:^ *|`|&& |\| |\.\.\. )reflexion ([^`#|&\n]+)", "\n".join(code))
    assert mentions
    for mention in mentions:
        words, command = re.sub(r"\"[^\"]*\"|'[^']*'", "", mention).split(), main
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.get_command(None, words.pop(0))
            assert command, mention
        flags = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= {*flags, "--help", "--"}, (
            mention
        )


def test_the_rows_are_imported(project):
    (project / "rows.csv").write_text(*blocks("docs/data.md", "csv"))
    imported = cli_json("import", "rows.csv")
    assert (imported["reflections"], imported["pending"]) == (1, 1)


def test_the_review_and_the_report_are_read(memory, project):
    review, report = blocks("docs/loops.md", "json")
    assert memory.review("design", "Shuffle.", review=json.loads(review)).verdict == "revise"
    (project / "ml-theory-advisor_reflection_post-training_report.json").write_text(report)
    assert load_reflection_report("post-training", project).reasoning == "It leaks."
