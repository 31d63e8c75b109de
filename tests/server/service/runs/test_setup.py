"""A project's set-up and its workarounds, over several conversations."""

import pytest

from tests.support.cli import cli, cli_json
from tests.support.samples import analysis

VENV = "python -m venv .venv && .venv/bin/pip install -q -e '.[tests]' 2>&1 | tail -3"
CUT_OFF = "ERROR tests/test_a.py\n!!! Interrupted: 13 errors during collection !!!\n13 errors in 6s"
NO_RUFF = "bash: line 1: .venv/bin/ruff: No such file or directory"
TAPE, TAPE_PASSED = "npx tape 'test/**/*.js' 2>&1 | tail -6", "# tests 22\n# pass  22\n\n# ok"
CTEST_PASSED = "100% tests passed, 0 tests failed out of 2"
NO_HEADER = "cart.c:1:10: fatal error: shop.h: No such file or directory"
NO_LIBRARY = "out/cart: /lib/libshop.so.2: version `SHOP_2' not found (required by out/cart)"
NO_DEEP = "Can't locate Test/Deep.pm in @INC (you may need to install the Test::Deep module)"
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


@pytest.mark.parametrize(
    ("steps", "applied"),
    [
        ([".venv/bin/python -m pytest"], "yes"),
        ([".venv/bin/pip install -q -e '.[tests]'", ".venv/bin/python -m pytest"], "yes"),
        (["pip install freezegun", "python -m pytest"], "no"),
    ],
)
def test_advice_is_applied_without_the_steps_that_were_done_already(
    venv_is_known, session, store, steps, applied
):
    agent = session.another()
    assert "python -m venv" in agent.fail(lacks("freezegun"), "python -m pytest -q")
    for step in steps:
        agent.succeed(step, "17 passed in 0.05s" * ("pytest" in step))
    assert [each.applied for each in store.showings.all(moment="failure")] == [applied]


def test_half_of_a_fix_that_fails_does_not_count_against_it(venv_is_known, session, store):
    agent = session.another()
    for line in ("python -m pytest", ".venv/bin/python -m pytest"):
        agent.fail(lacks("freezegun"), line)
    assert [each.failed for each in store.fixes.all()] == [0]


def test_an_install_is_left_out_of_a_fix_where_its_program_is_there(session, project, memory):
    error, use = "bash: mypy: command not found", "se `.venv/bin/mypy`, not `mypy`."
    for agent in (session, session.another()):
        agent.fail(error, "mypy src", code=127)
        agent.succeed(".venv/bin/pip install mypy")
        agent.succeed(".venv/bin/mypy src")
    assert memory.generate(next=True).status == "nothing_waiting"
    assert "pip install" in session.another("three").fail(error, "mypy src", code=127)
    (project / ".venv/bin").mkdir(parents=True)
    (project / ".venv/bin/mypy").touch()
    assert f"> U{use}" in session.another("four").fail(error, "mypy src", code=127)
    assert f"> In this project, u{use}" in session.another("five").start()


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
    ("error", "line"),
    [
        ("./autogen.sh: 3: exec: autoreconf: not found", "./autogen.sh && ./configure"),
        ("./bootstrap: line 9: aclocal: command not found", "./bootstrap && make check"),
        ("bash: ninja: command not found", "ninja -C build"),
    ],
)
def test_another_way_to_build_is_left_to_a_lesson(session, store, error, line):
    session.fail(error, line, code=127)
    session.succeed("cmake -S . -B out && cmake --build out")
    assert "reflexion_generate" in session.succeed("ctest --test-dir out", CTEST_PASSED)
    assert store.fixes.count() == 0


def test_another_tool_is_not_offered_without_the_folder_that_it_was_given(session, memory):
    session.fail("bash: make: command not found", "make check", code=127)
    session.succeed("ctest --test-dir out", CTEST_PASSED)
    [fix] = memory.list(fixes=True).fixes
    assert "--test-dir out" in fix.text


@pytest.mark.parametrize(
    ("error", "failed", "then", "output"),
    [
        ("sh: 1: nyc: not found", "npm test", "node build.js", "Done."),
        ("sh: 1: nyc: not found", "npm test", "cat old.log", TAPE_PASSED),
        ("sh: 1: nyc: not found", "npm test", f"(cd other && {TAPE})", TAPE_PASSED),
        ("sh: 1: eslint: not found", "npm run lint", TAPE, TAPE_PASSED),
        ("./deploy.sh: 2: aws: not found", "./deploy.sh", TAPE, TAPE_PASSED),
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


@pytest.mark.parametrize(
    "finding",
    [
        "/app/{0}.js\n  3:{1}  error  Parsing error: Unexpected token {0}",
        "{0}.proto:{1}:2: error: Explicit default values are not allowed in proto3",
        "out/{0}: /lib/libz.so.1: version `ZLIB_1.3' not found (required by out/{0})",
    ],
)
def test_one_mistake_in_two_files_is_one_cause(session, memory, finding):
    for number, name in enumerate(("cart", "tax"), 1):
        session.another(name).fix(finding.format(name, number), "npm run lint", text=name)
    stats = memory.stats()
    assert (stats.waiting_causes, len(stats.unfixed_causes)) == (1, 1)


def test_a_finding_that_nobody_mends_is_not_briefed_once_a_model_has_declined(session, memory):
    finding = "old.py:3:1: E501 Line too long (104 > 100)"
    for name in "abc":
        session.another(name).fail(finding, "ruff check")
    asked = memory.generate(next=True).failure_id
    memory.generate(failure_id=asked, analysis={"noLesson": "No agent wrote that line."})
    assert session.another("d").start() == ""
    session.another("e").fix(finding, "ruff check")
    assert "E501" in session.another("f").start()


def test_a_finding_is_no_habit_if_an_option_or_a_lesson_answers_it(session, memory):
    long, unused = "a.py:3:80: E501 line too long (86 > 79)", "a.py:1:1: F401 `os` is unused"
    asked = []
    for agent in map(session.another, "abc"):
        agent.fail(long, "flake8")
        asked.append(bool(agent.succeed("flake8 --max-line-length=100")))
        agent.fix(unused, "ruff check", text=agent.id)
    assert asked == [False, True, False]
    told = session.another("d").start()
    assert ("E501" in told, "F401" in told) == (False, True)
    memory.generate("Lint", unused, analysis=analysis("Remove an import with its last use."))
    assert "keep coming back" not in session.another("e").start()


@pytest.mark.parametrize(
    ("error", "setting", "first", "later", "job"),
    [
        (lacks("shop"), "PYTHONPATH=src", "pytest", "python report.py", "report.py"),
        (NO_LIBRARY, "LD_LIBRARY_PATH=out", "out/cart", "cc tax.c -o out/tax && out/tax", "tax"),
    ],
)
def test_the_path_to_a_module_holds_for_every_job(session, error, setting, first, later, job):
    session.fail(error, first)
    session.succeed("ldd out/cart")
    session.succeed(f"{setting} {first}")
    assert f"> Use `{setting}` for `{job}`." in session.another().fail(error, later)
    assert session.another("three").fail(error.replace("shop", "tax"), later) == ""


def test_a_compiler_is_blamed_for_its_error_though_a_run_follows_it(session, store):
    session.fail(NO_HEADER, "cc cart.c -o cart && ./cart")
    session.succeed("cc cart.c -Iinclude -o cart && ./cart")
    assert [(each.job, each.adds) for each in store.fixes.all()] == [("gcc", ["-Iinclude"])]


@pytest.mark.parametrize(
    "output",
    [NO_LIBRARY, "out/cart: shop: this build is too old", "error: shop could not parse the order"],
)
def test_a_lesson_on_set_up_is_not_told_for_the_project_s_name_alone(session, memory, output):
    lesson = "To compile against this checkout, pass `-Iout/include -Lout -lshop`."
    memory.generate("Run `cc cart.c -o out/cart -lshop`", NO_HEADER, analysis=analysis(lesson))
    assert session.fail(output, "out/cart") == ""
    assert memory.query("compiling cart cannot find the shop header").applicable_lessons == [lesson]


def test_words_that_the_failed_command_had_do_not_show_that_a_lesson_was_applied(session, memory):
    error = "error: the feed is stale"
    memory.generate("Load", error, analysis=analysis("Refresh the cache before a build."))
    assert session.fail(error, "build/load")
    session.succeed("OUT=build build/load")
    assert memory.stats().advice.helped == 0


def test_a_failure_whose_cause_is_cut_off_is_no_progress(session, store):
    session.fail(lacks("shop"), "pytest -q")
    session.succeed("PYTHONPATH=lib pytest -q | tail -1", "6 errors in 0.84s")
    assert (store.failures.count(), store.fixes.count()) == (2, 0)


def test_an_environment_that_the_job_does_not_use_is_no_part_of_its_fix(session, store):
    session.fail(lacks("shop"), "python -m pytest")
    session.succeed("python -m venv tools")
    session.succeed("PYTHONPATH=src python -m pytest", "17 passed in 0.05s")
    assert [(e.kind, e.adds) for e in store.fixes.all()] == [("command", ["PYTHONPATH=src"])]


def test_set_up_that_was_dug_out_and_cannot_be_offered_is_left_to_a_lesson(session):
    build = "cmake --build out --target doc"
    session.fail("gmake: *** No rule to make target 'doc'.  Stop.", build)
    for line in ("grep -r doc cmake", "ls tools", "pip install sphinx", "cmake -S . -B out -DX=$Y"):
        assert session.succeed(line) == ""
    assert "reflexion_generate" in session.succeed(build)


def test_an_approach_is_told_only_beside_its_lesson(session, memory):
    written = analysis("Pass the include folder.", nextTimeApproach="Add the flag.")
    kept = memory.generate("Build", NO_HEADER, analysis=written).reflection
    assert "Add the flag." in session.another().fail(NO_HEADER, "cc cart.c")
    memory.pin(kept.id)
    assert "Pass the include folder." in session.start()
    assert session.fail(NO_HEADER, "cc -g cart.c") == ""


def test_a_habit_is_named_by_its_rule_and_not_by_one_day_s_code(session):
    for agent in map(session.another, "abc"):
        agent.fail(f"a.go:9:2: Error return value of `{agent.id}.Close` is lost (errcheck)", "lint")
    assert "> Errors that keep coming back here: errcheck.\n" in session.another("d").start()


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("make test 2>&1 | tail -3", "3 passed in 0.1s\nmake: *** [Makefile:9: test] Error 2"),
        (
            "npm test 2>&1 | tail",
            f"{TAPE_PASSED}\nnpm error A complete log of this run is in a.log",
        ),
        ("prove t | tail -2", "Files=4, Tests=70,  4 wallclock secs\nResult: FAIL"),
        ("prove t/a.t 2>&1 | head -1", NO_DEEP),
    ],
)
def test_a_runner_that_gives_up_behind_a_pipe_has_failed(session, store, line, output):
    session.succeed(line, output)
    assert store.failures.count() == 1


def test_a_search_path_is_the_fix_of_a_missing_module_though_a_test_was_edited(session):
    session.fail(NO_DEEP, "prove t/a.t")
    session.edit("ok(1);\n", "a.t")
    session.succeed("PERL5LIB=local/lib prove t/a.t")
    assert "Use `PERL5LIB=local/lib` for `prove`." in session.another().fail(NO_DEEP, "prove t")


def test_the_way_to_a_program_holds_for_its_other_subcommands(session):
    session.fail("bash: ruff: command not found", "ruff check", code=127)
    session.succeed(".venv/bin/pip install ruff")
    session.succeed(".venv/bin/ruff check")
    told = session.another().fail("bash: ruff: command not found", "ruff format --check", code=127)
    assert "install ruff`. Then use `.venv/bin/ruff format`, not `ruff format`." in told


def test_a_file_does_not_send_an_agent_to_a_program_that_its_clone_lacks(session, project):
    error, lesson = "bash: mypy: command not found", "For now, use `.venv/bin/mypy`, not `mypy`."
    file = project / ".reflexion/lessons/mypy.md"
    file.parent.mkdir(parents=True)
    file.write_text(f"{lesson}\n\n## When\n\n    {error}\n")
    assert session.fail(error, "mypy", code=127) == ""
    (project / ".venv/bin").mkdir(parents=True)
    (project / ".venv/bin/mypy").touch()
    assert lesson in session.another().fail(error, "mypy", code=127)


def test_an_install_into_a_venv_is_told_with_the_path_that_the_command_lacks(
    session, project, store
):
    session.fail(NO_RUFF, ".venv/bin/ruff check", code=127)
    session.succeed(".venv/bin/pip install ruff")
    session.succeed(".venv/bin/ruff check")
    error, use = "bash: ruff: command not found", "se `.venv/bin/ruff`, not `ruff`."
    assert f"install ruff`. Then u{use}" in session.another().fail(error, "ruff check", code=127)
    (project / ".venv/bin").mkdir(parents=True)
    (project / ".venv/bin/ruff").touch()
    agent = session.another("three")
    assert "install" not in (told := agent.fail(error, "ruff check", code=127))
    assert "Use `.venv/bin/ruff`" in told
    agent.succeed(".venv/bin/ruff check")
    assert store.struggles.count(helped=True) == 1
