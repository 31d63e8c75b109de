"""A project's set-up and its workarounds, over several conversations."""

import pytest

from tests.support.cli import cli, cli_json
from tests.support.samples import analysis

VENV = "python -m venv .venv && .venv/bin/pip install -q -e '.[tests]' 2>&1 | tail -3"
CUT_OFF = "ERROR tests/test_a.py\n!!! Interrupted: 13 errors during collection !!!\n13 errors in 6s"
NO_RUFF = "bash: line 1: .venv/bin/ruff: No such file or directory"
TAPE, TAPE_PASSED = "npx tape 'test/**/*.js' 2>&1 | tail -6", "# tests 22\n# pass  22\n\n# ok"
NO_VERSION = "npm error code ETARGET\nnpm error notarget No matching version found for a@^2."


def lacks(module):
    return f"tests/test_a.py:8: in <module>\nE   ModuleNotFoundError: No module named '{module}'"


def set_up(agent):
    agent.succeed(VENV)
    return agent.succeed(".venv/bin/python -m pytest -q 2>&1 | tail -4", "17 passed in 0.05s")


@pytest.fixture
def venv_is_known(session):
    session.fail(lacks("freezegun"), "python -m pytest -q")
    set_up(session)


@pytest.mark.parametrize(
    ("look", "complaint"),
    [
        ("ls -d .venv", "ls: cannot access '.venv': No such file or directory"),
        ("cat tox.ini", "cat: tox.ini: No such file or directory"),
        ("uv --version", "bash: uv: command not found"),
    ],
)
def test_advice_is_seen_to_help_though_a_look_failed_in_the_same_line(
    venv_is_known, session, store, look, complaint
):
    agent = session.another()
    told = agent.fail(f"{complaint}\n{lacks('shop')}", f"{look}; python -m pytest -q")
    assert "python -m venv .venv" in told
    set_up(agent)
    assert [(e.applied, e.passed) for e in store.showings.all(moment="failure")] == [("yes", True)]
    assert [each.cause for each in store.struggles.all(helped=True)] == ["module: shop"]
    assert {each.cause for each in store.fixes.all()} == {"module: freezegun", "module: shop"}


def test_a_program_that_is_run_by_its_path_is_blamed_for_being_missing(session, store):
    session.fail(NO_RUFF, ".venv/bin/ruff check . && .venv/bin/mypy .", code=127)
    session.succeed(".venv/bin/pip install ruff")
    session.succeed(".venv/bin/ruff check .")
    assert [(e.job, e.cause) for e in store.fixes.all()] == [("ruff check", "program: ruff")]


@pytest.mark.parametrize("error", [lacks("shop"), CUT_OFF])
def test_the_same_steps_for_two_causes_are_briefed_once(venv_is_known, session, error):
    agent = session.another()
    assert agent.start() == ""
    agent.fail(error, "python -m pytest -q")
    set_up(agent)
    assert session.another("three").start().splitlines()[1:-1] == [
        "> For `pytest`, unless it is done already, first run `python -m venv .venv`, then "
        "`.venv/bin/pip install -q -e '.[tests]'`. "
        "Then use `.venv/bin/python -m pytest`, not `python -m pytest`."
    ]


@pytest.mark.parametrize(
    ("error", "line", "is_told"),
    [
        (CUT_OFF, "python -m pytest -q | tail -3", True),
        (CUT_OFF, ".venv/bin/python -m pytest -q | tail -3", False),
        ("1 failed, 16 passed in 0.1s", "python -m pytest -q | tail -1", False),
        (f"E   SyntaxError: invalid syntax\n{CUT_OFF}", "python -m pytest -q", False),
    ],
)
def test_a_cause_that_is_cut_off_is_answered_only_for_a_way_known_to_fail(
    venv_is_known, session, error, line, is_told
):
    assert ("python -m venv" in session.another().fail(error, line)) is is_told


def test_an_agent_that_passed_by_a_fix_it_was_told_is_asked_nothing(venv_is_known, session):
    agent = session.another()
    for error in (lacks("shop"), f"Loading.\n{lacks('shop')}", "1 error in 0.1s"):
        agent.fail(error, "python -m pytest -q")
    assert set_up(agent) == ""


@pytest.mark.parametrize(
    ("line", "error", "install", "file"),
    [
        (".venv/bin/ruff check .", NO_RUFF, ".venv/bin/pip install ruff", ".venv/bin/ruff"),
        ("npm run lint", "sh: 1: eslint: not found", "npm ci", "node_modules/.bin/eslint"),
    ],
)
def test_an_install_needs_no_lesson_and_is_briefed_only_where_it_is_lacking(
    session, memory, project, line, error, install, file
):
    for agent in (session, session.another()):
        agent.fail(error, line, code=127)
        agent.succeed(install)
        agent.succeed(line)
    assert memory.generate(next=True).status == "nothing_waiting"
    assert install in session.another("three").start()
    (project / file).parent.mkdir(parents=True)
    (project / file).touch()
    assert session.another("four").start() == ""


def cannot_start(agent):
    told = agent.fail("sh: 1: evalmd: not found", "npm test", code=127)
    agent.fail(NO_VERSION, "npm install")
    agent.fail("sh: 1: nyc: not found", "npm run tests-only", code=127)
    return told


def test_a_workaround_ends_the_episode_and_is_left_to_a_lesson(session, memory, store):
    cannot_start(session)
    first = store.failures.all()[0].id
    assert f'failureId "{first}"' in session.succeed(TAPE, TAPE_PASSED)
    assert session.succeed(TAPE, TAPE_PASSED) == ""
    assert [each.passed for each in store.episodes.all()] == [True, False, True]
    assert (store.episodes.all()[0].steps[-1].text, store.fixes.count()) == (TAPE, 0)

    lesson = "The scripts cannot run here. Test with `npx tape 'test/**/*.js'`."
    written = memory.generate(failure_id=first, analysis=analysis(lesson)).reflection
    agent = session.another()
    assert lesson in agent.start()
    agent.fail("sh: 1: evalmd: not found", "npm test", code=127)
    assert agent.succeed(TAPE, TAPE_PASSED) == ""
    assert store.reflections.get(written.id).state == "verified"


@pytest.mark.parametrize(
    ("error", "failed", "then", "output"),
    [
        ("sh: 1: nyc: not found", "npm test", "node build.js", "Done."),
        ("sh: 1: nyc: not found", "npm test", "cat old.log", TAPE_PASSED),
        ("sh: 1: nyc: not found", "npm test", f"(cd other && {TAPE})", TAPE_PASSED),
        ("sh: 1: eslint: not found", "npm run lint", TAPE, TAPE_PASSED),
        ("TypeError: total is not a function", "npm test", TAPE, TAPE_PASSED),
    ],
)
def test_other_work_is_no_workaround(session, store, error, failed, then, output):
    session.fail(error, failed)
    assert (session.succeed(then, output), store.episodes.all()[0].passed) == ("", False)


@pytest.mark.parametrize(
    ("error", "failed", "passed", "text", "blamed"),
    [
        (
            NO_VERSION,
            "npm install --no-save --no-audit tape",
            "npm install --prefix /tmp/deps --no-audit --no-fund tape",
            "Use `--prefix /tmp/deps` for the `install` script.",
            "--prefix /tmp/deps",
        ),
        (
            "The feed is stale.",
            "./load a",
            "./load --fast --force a",
            "Use `./load --fast --force a`.",
            "--force",
        ),
    ],
)
def test_a_withheld_fix_is_quoted_as_it_ran_and_names_the_part_at_fault(
    session, error, failed, passed, text, blamed
):
    session.fail(error, failed)
    session.succeed(passed)
    [fix] = cli_json("list", "--fixes")["fixes"]
    assert (fix["text"], fix["withheld"].partition("because of ")[2]) == (text, f"`{blamed}`")
    assert f"because of `{blamed}`" in " ".join(cli("show", fix["id"]).stdout.split())


def test_a_new_option_keeps_its_path(session):
    error = "error: --input is required"
    session.fail(error, "./load shop")
    session.succeed("./load shop --input data/feed.csv")
    assert "Use `--input data/feed.csv`" in session.another().fail(error, "./load shop")
