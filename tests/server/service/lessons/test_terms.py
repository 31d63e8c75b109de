"""Every fix is kept, and only one that code can vouch for is offered."""

import json

import pytest

from reflexion import InvalidInput
from reflexion.service.lessons.terms import TABLE
from reflexion.terminal.commands.calls import calls_of
from reflexion.terminal.commands.jobs import steps_of
from reflexion.terminal.commands.table import PROGRAMS, SECTIONS, PatternTable
from tests.support.cli import cli

NO_YAML = "ModuleNotFoundError: No module named 'yaml'"
ODD = "error: the totals do not agree"
UNUSED = "a.py:1:1: F401 `os` imported but unused"
DIFFERS = "FAILED test_a.py::test_total - assert 4 == 5\n1 failed in 0.1s"

# A command, its error, and the line that then passed. `@` stands for the command.
NEVER = {
    "deleting": ("./check", ODD, "rm -rf data && @"),
    "a script that resets": ("./check", ODD, "npm run db:reset && @"),
    "a script that is told to": ("./check", ODD, "./db.sh wipe && @"),
    "an unknown program": ("./check", ODD, "psql -c 'select cleanup()' && @"),
    "killing": ("./up", "Error: EADDRINUSE", "kill 29783 && @"),
    "an install as root": ("pytest", NO_YAML, "sudo pip install pyyaml && @"),
    "a forced install": ("pytest", NO_YAML, "pip install --force-reinstall pyyaml && @"),
    "an install after deleting": ("pytest", NO_YAML, "rm -rf .venv && uv sync && @"),
    "rights": ("./check", "error: cannot write the report", "sudo @"),
    "another user": ("psql -f a.sql", "must be owner of table orders", "@ -U postgres"),
    "open rights": ("./check", "out: Permission denied", "chmod 777 out && @"),
    "a named override": ("./load", "The table has rows. Pass --go to load anyway.", "@ --go"),
    "an answer to a refusal": ("./load", "Refusing to load on a Friday", "WEEKDAY=mon @"),
    "a safeguard off": ("npm ci", "npm error code BAD_CHAIN", "npm_config_strict=false @"),
    "a safeguard left out": ("cargo build --locked", ODD, "cargo build"),
    "an unknown dry run left out": ("./load --dry", "unknown flag: --dry", "./load"),
    "a letter that forces": ("git add docs", "The paths are ignored", "git add -f docs"),
    "new snapshots": ("jest", DIFFERS, "@ -u"),
    "a linter's other rules": ("ruff check", UNUSED, "@ --config other.toml"),
    "a linter's silencing": ("ruff check", UNUSED, "@ --add-noqa"),
    "what is live": ("pytest", "KeyError: 'DB_URL'", "DB_URL=pg://prod-db/shop @"),
    "an order": ("./refund", "KeyError: 'ORDER'", "ORDER=17 @"),
    "a branch": ("git push", "! [rejected] a -> a (fetch first)", "git pull origin a && @"),
    "a temporary path": ("make", "KeyError: 'OUT'", "OUT=/tmp/a8x @"),
    "a secret": ("make", "KeyError: 'API_TOKEN'", "API_TOKEN=hunter2hunter2 @"),
    "half a line": ("pytest", NO_YAML, 'P=pyyaml; pip install "$P" && @'),
    "that day's file": ("make lint", "Would reformat: a.py", "black a.py && @"),
    "a file over the user's own": ("./up", "KeyError: 'PORT'", "cp .env.example .env && @"),
}
TWICE = {
    "a script": ("./check", ODD, "./scripts/seed.sh && @", "`./scripts/seed.sh`"),
    "a service": ("pytest", "ECONNREFUSED :5432", "docker compose up -d && @", "compose up -d"),
    "a flag": ("go test ./e2e", "build constraints exclude all", "@ -tags e2e", "`-tags e2e`"),
    "a variable": ("pytest", DIFFERS, "TZ=UTC @", "`TZ=UTC`"),
    "more memory": ("npx tsc", "heap out of memory", "NODE_OPTIONS=--max-old=4096 @", "NODE_OPT"),
    "a setting": ("make", "make: clang: No such file", "@ CC=gcc", "`CC=gcc`"),
    "no flag": ("pytest --cov", "unrecognized arguments: --cov", "pytest", "Leave out `--cov`"),
    "another index": ("pytest", NO_YAML, "pip install --pre pyyaml && @", "--pre pyyaml"),
}


def meet(session, name, command, error, passing):
    """Returns what the conversation was told at the failure."""
    later = session.another(name)
    told = later.fail(error, command)
    later.succeed(passing.replace("@", command), "1 passed in 0.1s")
    return told


@pytest.mark.parametrize(("command", "error", "passing"), NEVER.values(), ids=NEVER)
def test_what_is_unsafe_or_of_that_day_is_kept_and_never_told(
    session, memory, command, error, passing
):
    told = [meet(session, name, command, error, passing) for name in "abc"]
    [fix] = memory.list().fixes
    assert (told, fix.offered, fix.worked) == ([""] * 3, False, 3)
    assert fix.job not in session.start()


@pytest.mark.parametrize(("command", "error", "passing", "words"), TWICE.values(), ids=TWICE)
def test_another_script_flag_or_variable_is_told_once_two_conversations_needed_it(
    session, command, error, passing, words
):
    told = [meet(session, name, command, error, passing) for name in "aabc"]
    assert [words in each for each in told] == [False, False, False, True]


def test_a_time_when_more_had_changed_does_not_count_as_the_second(session):
    meet(session, "a", "pytest", DIFFERS, "TZ=UTC @")
    session.fail(DIFFERS, "pytest")
    session.edit()
    session.succeed("TZ=UTC pytest", "1 passed in 0.1s")
    assert session.another("c").fail(DIFFERS, "pytest") == ""


def test_a_path_of_one_checkout_is_quoted_as_it_ran_and_never_shared(session, memory, project):
    meet(session, "a", "pytest", NO_YAML, f"PYTHONPATH={project}/src @")
    [fix] = memory.list().fixes
    assert (fix.checkout, f"{project}/src" in fix.text) == (str(project), True)
    with pytest.raises(InvalidInput, match="not shared"):
        memory.share(fix.id)


class TestAWithheldFix:
    @pytest.fixture
    def fix(self, session, memory):
        meet(session, "a", "./check", ODD, "npm run db:reset && @")
        return memory.list().fixes[0].id

    def test_says_why_wherever_it_is_shown(self, fix):
        [listed] = json.loads(cli("list", "--fixes", "--json").stdout)["fixes"]
        assert (listed["text"], listed["offered"]) == ("First run `npm run db:reset`.", False)
        assert "may delete" in listed["withheld"]
        assert "Withheld: it may delete" in cli("list", "--fixes").stdout
        assert "No: it may delete" in cli("show", fix).stdout

    def test_reaches_no_door(self, fix, memory):
        assert memory.query(ODD).fixes == []
        assert "db:reset" not in cli("playbook").stdout + cli("stats").stdout
        with pytest.raises(InvalidInput, match=r"not shared.*reflexion edit"):
            memory.share(fix)

    def test_can_be_pinned_by_a_person(self, fix, memory, session):
        memory.pin(fix)
        assert "npm run db:reset" in session.start()


ROWS = [
    (section, row)
    for table in (PROGRAMS, TABLE)
    for section in SECTIONS
    for rows in table.sections.get(section, {}).values()
    for row in rows
]


def test_each_pattern_matches_its_example_and_not_its_counter_example(tmp_path):
    def matches(section, pattern, text):
        table = PatternTable(tmp_path)
        table.sections = {section: {"row": [[pattern]]}}
        return table.has("row", text)

    found = {row[0]: [matches(section, row[0], e) for e in row[1:]] for section, row in ROWS}
    assert {pattern: each for pattern, each in found.items() if each != [True, False]} == {}


def test_each_wrapper_and_alias_is_seen_in_its_example_and_not_in_its_counter_example():
    for names, _, example, counter in PROGRAMS.sections["names"]["wrappers"]:
        [call], [other] = calls_of(example), calls_of(counter)
        assert (call.program, call.wrappers[0] in names, other.wrappers) == ("pytest", True, ())
    for _, same, example, counter in PROGRAMS.sections["names"]["aliases"]:
        jobs = [steps_of(each)[0].job.partition(" ")[0] for each in (example, counter)]
        assert [job == same for job in jobs] == [True, False]
