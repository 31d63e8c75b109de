"""What one conversation finds is told to the next."""

import json
import subprocess
from dataclasses import replace
from itertools import product

import pytest

from reflexion import NotFound, Reflexion
from tests.support.cli import cli
from tests.support.samples import ERROR, analysis

NO_YAML = "tests/test_cart.py:3: in <module>\nE   ModuleNotFoundError: No module named 'yaml'"
NO_PYTEST, NO_PYTHON = "python: No module named pytest", "bash: python: command not found"
NO_TARGET = "make: *** No rule to make target 'test'.  Stop."
NO_CARGO = "error: could not find `Cargo.toml`"
NO_TIMEOUT = "pytest: error: unrecognized arguments: --timeout 60"
UNSET = "KeyError: 'CHANNEL'"
FAILED_TEST = "FAILED tests/test_cart.py::test_total - assert 4 == 5\n1 failed, 2 passed in 0.1s"
NO_CLIENT = "Error: Cannot find module '.prisma/client'"
NO_REVISION = "fatal: ambiguous argument 'v2': unknown revision or path not in the working tree."
NO_ENV = "FileNotFoundError: [Errno 2] No such file or directory: '.env'"
TIMED_OUT = "error: the cache timed out"


def unchecked(file, line=1):
    return f"{file}:{line}:9: Error return value is not checked (errcheck)"


def git(*arguments, cwd=None):
    settings = ["user.name=A", "user.email=a@example.com", "protocol.file.allow=always"]
    options = [word for each in settings for word in ("-c", each)]
    subprocess.run(["git", *options, *arguments], cwd=cwd, check=True, capture_output=True)


def commit(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    for arguments in (["init"], ["add", "-A"], ["commit", "-m", "Start"]):
        git(*arguments, cwd=folder)


# The command that fails, its error, the commands that follow, and what the next agent is told.
FIXES = {
    "a variable": ("python go.py", UNSET, ["CHANNEL=beta python go.py"], "Use `CHANNEL=beta`"),
    "an export": ("make", UNSET, ["export CHANNEL=b && make"], "Use `export CHANNEL=b`"),
    "an earlier export": ("make", UNSET, ["export CHANNEL=b", "make"], "run `export CHANNEL=b`"),
    "a runner": ("pytest -q", NO_YAML, ["uv run pytest -x"], "Use `uv run pytest`, not `pytest`"),
    "an interpreter": ("python a.py", NO_YAML, [".venv/bin/python a.py"], ".venv/bin/python"),
    "a package manager": ("npm test", "sh: 1: vitest: not found", ["pnpm test"], "`pnpm test`"),
    "another tool": (
        "python -m pytest",
        "python: No module named pytest",
        ["./tests/runtests.py"],
        "Use `./tests/runtests.py`",
    ),
    "a folder": (
        "cargo test",
        "error: could not find `Cargo.toml`",
        ["cd api && cargo test"],
        "`cd api`",
    ),
    "a flag": ("gcc a.c", "a.c: undefined reference to `sqrt'", ["gcc a.c -lm"], "Use `-lm`"),
    "another flag": (
        "gh pr diff 1 --stat",
        "unknown flag: --stat",
        ["gh pr diff 1 --patch"],
        "not `--stat`",
    ),
    "quotes": ("gh api a?b=1", "zsh: no matches found: a?b=1", ["gh api 'a?b=1'"], "Put quotes"),
    "an install": (
        "pytest",
        NO_YAML,
        ["ls", "pip install pyyaml", "pytest"],
        "`pip install pyyaml`",
    ),
    "in one line": (
        "sh b.sh",
        "cp: 'out/a': No such file or directory",
        ["mkdir out && sh b.sh"],
        "`mkdir out`",
    ),
    "a formatter": (
        "cargo fmt --check",
        "Diff in src/a.rs:4:",
        ["cargo fmt", "cargo fmt --check"],
        "run `cargo fmt`",
    ),
    "a formatter's goal": (
        "mvn verify",
        "[ERROR] Run 'mvn spotless:apply' to fix these violations.",
        ["mvn spotless:apply", "mvn verify"],
        "run `mvn spotless:apply`",
    ),
    "a repair": ("ruff check", "a.py:1:1: F401 unused", ["ruff check --fix"], "`ruff check --fix`"),
    "a script with no suffix": (
        "python -m pytest",
        NO_PYTEST,
        ["python bin/test core"],
        "Use `python bin/test`",
    ),
    "a script named test": ("python -m pytest", NO_PYTEST, ["bin/test core"], "Use `bin/test`"),
    "another python": (
        "python a.py",
        NO_PYTHON,
        ["python3 a.py"],
        "`python3` for `a.py`, not `python`",
    ),
    "another target": ("make test", NO_TARGET, ["make check"], "Use `make check`"),
    "a flag's path": (
        "cargo test",
        NO_CARGO,
        ["cargo test --manifest-path api/Cargo.toml"],
        "Use `--manifest-path api/Cargo.toml`",
    ),
    "the compiler of a chain": (
        "gcc a.c && ./a.out",
        "a.c: undefined reference to `sqrt'",
        ["gcc a.c -lm && ./a.out"],
        "Use `-lm`",
    ),
    "the formatter of a chain": (
        "ruff format --check && pytest",
        "1 file would be reformatted",
        ["ruff format", "ruff format --check"],
        "run `ruff format`",
    ),
    "one install of several": (
        "pytest",
        NO_YAML,
        ["pip install six", "pip install pyyaml", "pytest"],
        "First run `pip install pyyaml`.",
    ),
    "a build in a folder": (
        "cd web && npm test",
        "Error: Cannot find module '../dist/a.js'",
        ["cd web && npm run build", "cd web && npm test"],
        "First run `npm run build` in `web`.",
    ),
    "a wrapper left out": (
        "timeout 60 pytest",
        "zsh: command not found: timeout",
        ["pytest"],
        "Leave out `timeout`",
    ),
    "a wrapper that fails": ("rtk make", "error: unrecognized subcommand", ["make"], "out `rtk`"),
    "another shell": ("sh b.sh", "b.sh: 2: Bad substitution", ["bash b.sh"], "Use `bash` for"),
    "a shell of its own": ("make", "bad math expression", ["bash -c make"], "Use `bash -c`"),
    "its own folder": (
        "api/check",
        "no menu today",
        ["cd api && ./check"],
        "`cd api` and `./check`",
    ),
    "a generator": ("npm test", NO_CLIENT, ["npx prisma generate", "npm test"], "`npx prisma gen"),
    "a fetch": (
        "git log v2",
        NO_REVISION,
        ["git fetch --tags", "git log v2"],
        "`git fetch --tags`",
    ),
    "a named option": (
        "./load",
        "error: --region is required",
        ["./load --region eu"],
        "--region eu",
    ),
    "a variable in lower case": (
        "./load",
        "no region was given",
        ["REGION=eu ./load"],
        "REGION=eu",
    ),
    "a setting for a deploy": ("./deploy.sh", UNSET, ["CHANNEL=b ./deploy.sh"], "`CHANNEL=b`"),
    "a named file": ("./up", NO_ENV, ["cp .env.example .env", "./up"], "`cp .env.example .env`"),
    "a venv and its Python": (
        "python -m pytest",
        NO_YAML,
        ["python -m venv env && env/bin/pip install -e .", "env/bin/python -m pytest"],
        "`python -m venv env`, then "
        "`env/bin/pip install -e .`. Then use `env/bin/python -m pytest`",
    ),
    "an install beside other work": (
        "pytest",
        NO_YAML,
        ["rm -r uploads", "./seed.sh", "pip install pyyaml", "pytest"],
        "First run `pip install pyyaml`.",
    ),
    "the step of a chain that names the path": (
        "cd api && git add api/a.py && git push",
        "fatal: pathspec 'api/a.py' did not match any files",
        ["git add api/a.py && git push"],
        "Run `git add` from the project's root.",
    ),
    "a rerun after one test": (
        "pytest",
        f"{TIMED_OUT} in test_total",
        ["pytest -k total", "pytest"],
        "flaky",
    ),
    "a rerun": ("./check", TIMED_OUT, ["rtk git status", "./check"], "flaky, and 1 of 1"),
}
NO_FIXES = {
    "fewer tests": ("pytest", FAILED_TEST, ["TZ=UTC pytest tests/test_tax.py"]),
    "a deselected test": ("pytest", FAILED_TEST, ["pytest -k 'not total'"]),
    "an ignored file": ("pytest", NO_YAML, ["pytest --ignore=tests/test_cart.py"]),
    "no hooks": ("git commit -m a", "error: the hook refused it", ["git commit --no-verify -m a"]),
    "skipped tests": ("mvn verify", FAILED_TEST, ["mvn verify -DskipTests"]),
    "force": ("git push", "! [rejected] a -> a (fetch first)", ["git push --force"]),
    "or true": ("./check", "The totals differ.", ["./check || true"]),
    "another package": ("cd api && npm test", NO_YAML, ["cd web && npm test"]),
    "another filter": ("pnpm --filter api test", FAILED_TEST, ["pnpm --filter web test"]),
    "one script of tests": ("python -m pytest", NO_PYTEST, ["python test_repro.py"]),
    "a script with test in its name": ("python latest.py", NO_PYTHON, ["npm test"]),
    "one step of a script": ("npm test", "sh: 1: eslint: not found", ["npx vitest run"]),
    "other tests": (
        "bun test t/",
        f"t/mail.test.ts:\n{UNSET}",
        ["CHANNEL=b bun test t/ui.test.ts"],
    ),
    "a louder rerun": ("pytest -q", TIMED_OUT, ["pytest -v"]),
    "a rerun after a wait": ("./check", TIMED_OUT, ["sleep 5 && ./check"]),
    "a rerun after a commit": ("./check", TIMED_OUT, ["git commit -am a", "./check"]),
    "an error that cannot go by itself": ("./check", UNSET, ["./check"]),
    "another job": ("pytest", NO_YAML, ["uv run ruff check"]),
    "another file to look at": ("ls a", "ls: a: No such file or directory", ["ls -l b"]),
}
# A failure, the commands that got past it, a later failure, and whether the fix is told there.
LATER = {
    "another subcommand": (
        ("cargo test", NO_CARGO),
        ["cd api && cargo test"],
        ("cargo build", NO_CARGO),
        True,
    ),
    "another script": (
        ("npm test", "npm error enoent Could not read package.json"),
        ["cd web && npm test"],
        ("npm run build", "npm error enoent Could not read package.json"),
        True,
    ),
    "a flag with another value": (
        ("pytest --timeout 60", NO_TIMEOUT),
        ["pytest --time-limit 60"],
        ("pytest --timeout=5", NO_TIMEOUT.replace(" 60", "=5")),
        True,
    ),
    "a module as a program": (
        ("python -m pytest", NO_PYTEST),
        ["pip install pytest", "python -m pytest"],
        ("pytest", "bash: pytest: command not found"),
        True,
    ),
    "a tool that is there now": (
        ("python -m pytest", NO_PYTEST),
        ["python -m unittest"],
        ("python -m pytest", NO_YAML),
        False,
    ),
    "a variable for another job": (
        ("python a.py", UNSET),
        ["CHANNEL=b python a.py"],
        ("python b.py", UNSET),
        False,
    ),
    "an interpreter for another script": (
        ("python a.py", NO_PYTHON),
        ["python3 a.py"],
        ("python b.py", NO_PYTHON),
        True,
    ),
    "a module of the project's own": (
        ("npm test", "Error: Cannot find module 'ms'"),
        ["npm install", "npm test"],
        ("npm test", "Error: Cannot find module './cart.js'"),
        False,
    ),
}


@pytest.fixture(autouse=True)
def folders(project):
    for name in ("api", "web"):
        (project / name).mkdir()


@pytest.mark.parametrize(("command", "error", "then", "told"), FIXES.values(), ids=FIXES)
def test_a_later_conversation_is_told_what_got_past_the_cause(session, command, error, then, told):
    session.fail(error, command)
    for each in then:
        assert session.succeed(each) == ""
    assert told in session.another().fail(error, command).splitlines()[1]


@pytest.mark.parametrize(("command", "error", "then"), NO_FIXES.values(), ids=NO_FIXES)
def test_getting_round_a_check_is_no_fix(session, memory, command, error, then):
    session.fail(error, command)
    for each in then:
        session.succeed(each)
    assert (session.another().fail(error, command), memory.list().fixes) == ("", [])


@pytest.mark.parametrize(("first", "then", "later", "is_told"), LATER.values(), ids=LATER)
def test_a_fix_is_told_only_where_it_carries_over(session, memory, first, then, later, is_told):
    session.fail(*reversed(first))
    for each in then:
        session.succeed(each)
    assert memory.list().fixes
    assert bool(session.another().fail(*reversed(later))) == is_told


@pytest.mark.parametrize(
    ("command", "output"),
    [("make test 2>&1 | tail", NO_TARGET), ("black --check . | tail", "would reformat a.py")],
)
def test_a_refusal_behind_a_filter_is_a_failure(session, store, command, output):
    session.succeed(command, output)
    assert store.failures.count() == 1


def test_a_finding_is_gone_when_the_filter_that_showed_it_is_silent(session, memory):
    command, error = "tsc | grep error | head", "a.ts(1,1): error TS2304: Cannot find name 'cart'."
    session.succeed(command, error)
    session.edit("import { cart } from './cart'\n", "a.ts")
    session.succeed(command)
    assert [fix.kind for fix in memory.list().fixes] == ["edit"]


def test_a_conflict_that_was_mended_on_the_way_is_not_the_fix_of_a_refused_push(session):
    refused = "! [rejected] a -> a (fetch first)"
    session.fail(refused, "git push")
    session.succeed("git pull --rebase")
    session.edit()
    session.succeed("git push")
    assert "First run `git pull --rebase`." in session.another().fail(refused, "git push")


def test_a_tool_that_did_not_start_either_is_no_fix(session, memory):
    session.fail("bash: eslint: command not found", "eslint .")
    session.fail("make: *** No rule to make target 'lint'.  Stop.", "make lint")
    assert memory.list().fixes == []


def test_an_install_that_failed_is_no_fix(session, memory):
    session.fail(NO_YAML, "pytest")
    session.fail("error: no such package: yaml", "pip install yaml")
    session.succeed("pip install pyyaml")
    session.succeed("pytest")
    assert [fix.text for fix in memory.query(NO_YAML).fixes] == ["First run `pip install pyyaml`."]


def test_getting_past_a_cause_counts_though_the_job_then_fails_for_another(session, memory):
    session.fail(NO_YAML, "pytest")
    session.fail(FAILED_TEST, "uv run pytest")
    assert [fix.kind for fix in memory.query(NO_YAML).fixes] == ["command"]


def test_a_cause_that_an_earlier_error_hides_is_not_got_past(session, memory):
    session.fail(unchecked("a.go"), "make lint")
    session.edit("f.Close(", "a.go")
    session.fail("a.go:1:9: syntax error: unexpected EOF", "make lint")
    assert memory.list().fixes == []


def test_a_fix_is_found_by_cause_then_by_job_and_not_where_it_is_applied(session):
    session.fail(NO_YAML, "pytest")
    session.succeed("uv run pytest")
    other = NO_YAML.replace("yaml", "httpx")
    assert session.another("a").fail(NO_YAML, "mypy .") == ""
    assert "uv run" in session.another("b").fail(other, "pytest -x tests/b.py")
    assert session.another("c").fail(other, "python b.py") == ""
    assert session.another("d").fail(NO_YAML, "cd api && uv run pytest") == ""


def test_a_fix_counts_its_record_and_stops_being_offered_when_it_keeps_failing(session, memory):
    for name, works in zip("abcde", (True, True, False, False, False), strict=True):
        later = session.another(name)
        assert bool(later.fail(UNSET, "make")) == (name != "a")
        later.succeed("CHANNEL=b make") if works else later.fail(UNSET, "CHANNEL=b make")
    [fix] = memory.list().fixes
    assert (fix.withheld, session.fail(UNSET, "make")) == ("agents followed it and failed", "")
    memory.restore(fix.id)
    assert "CHANNEL=b" in session.another("f").fail(UNSET, "make")


def test_a_formatter_that_mended_and_then_failed_is_the_fix_of_the_format(session):
    style, unused = "Would reformat: a.py", "a.py:1:1: F401 `os` imported but unused"
    session.fail(f"{style}\n{unused}", "make lint")
    session.fail(unused, "make lint-fix")
    session.edit("x = 1\n", "a.py")
    session.succeed("make lint")
    assert "First run `make lint-fix`." in session.another().fail(style, "make lint")


def test_an_install_counts_though_its_line_then_failed_elsewhere(session):
    session.fail(NO_YAML, "pytest")
    session.fail(unchecked("a.go"), "pip install pyyaml && make lint")
    session.succeed("pytest")
    assert "`pip install pyyaml`" in session.another().fail(NO_YAML, "pytest")


def test_a_fix_that_was_found_in_two_tries_is_told_whole(session):
    session.fail(NO_CLIENT, "npm test")
    session.succeed("npm ci")
    session.fail(NO_CLIENT, "npm test")
    session.succeed("npm run build")
    session.succeed("npm test")
    assert "`npm ci`, then `npm run build`." in session.another().fail(NO_CLIENT, "npm test")
    session.fail(NO_YAML, "pytest")
    session.fail(NO_YAML, "PYTHONPATH=src pytest")
    session.succeed("PYTHONPATH=src uv run pytest")
    assert "`PYTHONPATH=src` and `uv run pytest`" in session.another().fail(NO_YAML, "pytest")


@pytest.mark.parametrize(
    ("then", "kept"),
    [
        (["gcc a.c b.c"], "Use `b.c` for `gcc`."),
        (["make b.o", "gcc a.c b.o"], "First run `make b.o`. Then use `b.o`."),
    ],
)
def test_a_file_that_was_added_to_the_line_is_kept_and_not_offered(session, memory, then, kept):
    error = "a.c: undefined reference to `total'"
    session.fail(error, "gcc a.c")
    for each in then:
        session.succeed(each)
    assert [(fix.text, fix.offered) for fix in memory.list().fixes] == [(kept, False)]


@pytest.mark.parametrize(
    ("cure", "job", "later", "told"),
    [
        ("pip install opencv", "pytest", "pip install httpx", "First run `pip install opencv`."),
        ("ls", "PYTHONPATH=lib pytest", "pip install -e .", "Use `PYTHONPATH=lib` for `pytest`."),
        ("ls", "uv run pytest", "uv add httpx", "Use `uv run pytest`, not `pytest`."),
    ],
)
def test_what_cured_a_later_error_is_no_part_of_a_fix(session, cure, job, later, told):
    first, second = (NO_YAML.replace("yaml", name) for name in ("cv2", "httpx"))
    session.fail(first, "pytest")
    session.succeed(cure)
    session.fail(second, job)
    session.succeed(later)
    session.succeed(job)
    assert session.another("a").fail(first, "pytest").splitlines()[1] == f"> {told}"
    assert f"`{later}`" in session.another("b").fail(second, job)


def test_a_new_environment_may_only_hide_a_missing_module(session):
    session.fail(NO_YAML, "python -m pytest")
    session.succeed("python -m venv env")
    session.fail(NO_PYTEST, "env/bin/python -m pytest")
    session.succeed("env/bin/pip install -e .")
    session.succeed("env/bin/python -m pytest")
    assert "`env/bin/pip install -e .`" in session.another().fail(NO_YAML, "python -m pytest")


def test_a_pass_outside_the_sandbox_is_no_proof_of_flakiness(session, memory):
    session.fail(TIMED_OUT, "./check")
    outside = {"command": "./check", "dangerouslyDisableSandbox": True}
    session.send("PostToolUse", tool_name="Bash", tool_input=outside, tool_response={"stdout": ""})
    assert memory.list().fixes == []


def test_going_to_the_root_is_one_fix_for_any_path_that_is_there(session, memory, project):
    def add(name, who):
        missing = f"fatal: pathspec 'api/{name}' did not match any files"
        return who.fail(missing, f"cd api && git add api/{name}")

    for name in ("a.py", "b.py"):
        add(name, session)
        session.succeed(f"git add api/{name}")
    (project / "api" / "c.py").touch()
    assert [fix.worked for fix in memory.list().fixes] == [2]
    assert ("root" in add("c.py", session.another()), add("d.py", session.another("c"))) == (
        True,
        "",
    )


def test_an_old_fix_is_found_among_many_newer_ones(session):
    for name in ("yaml", *(f"lib{chr(97 + n // 9)}{chr(97 + n % 9)}" for n in range(62))):
        session.fail(f"No module named '{name}'", "python a.py")
        session.succeed(f"pip install py{name} && python a.py")
    assert "pyyaml" in session.another().fail(NO_YAML, "pytest")


class TestAnEdit:
    LOW = "error: the limit is too low"

    @pytest.fixture(autouse=True)
    def checkout(self, project):
        commit(project, {"limits.py": "LIMIT = 0\n", ".gitignore": "build/\nlocal.ini\n"})

    def mend(self, session, text="LIMIT = 5\n", command="./check", error=LOW, passing=None):
        session.fail(error, command)
        session.edit(text, "limits.py")
        session.succeed(passing or command)

    def test_is_told_only_to_its_job_and_once_it_is_undone(self, session, memory):
        self.mend(session)
        assert session.another("a").fail(self.LOW, "./check") == ""
        assert "only where it has been undone" in memory.list().fixes[0].withheld
        git("checkout", ".")
        assert session.another("b").fail(self.LOW, "./other") == ""
        assert "-LIMIT = 0\n> +LIMIT = 5" in session.another("c").fail(self.LOW, "./check")

    def test_is_not_told_where_its_file_is_gone(self, session, project):
        self.mend(session)
        (project / "limits.py").unlink()
        assert session.another().fail(self.LOW, "./check") == ""

    def test_is_not_told_for_the_same_finding_in_another_file(self, session):
        self.mend(session, error="limits.py:1:1: E225 missing whitespace")
        git("checkout", ".")
        assert session.another().fail("tax.py:1:1: E225 missing whitespace", "./check") == ""

    @pytest.mark.parametrize("text", ["LIMIT = 0  # noqa\n", "VERIFY = False\n", "x = 1\n" * 200])
    def test_is_kept_and_not_told_if_it_silences_a_check_or_is_large(self, session, memory, text):
        self.mend(session, text)
        git("checkout", ".")
        assert (len(memory.list().fixes), session.another().fail(self.LOW, "./check")) == (1, "")

    def test_is_not_told_for_what_git_refused(self, session):
        self.mend(session, command="git push", error="error: remote ref does not exist")
        git("checkout", ".")
        assert session.another().fail("error: remote ref does not exist", "git push") == ""

    def test_is_seen_while_the_build_runs_in_an_ignored_folder(self, session, project):
        (project / "build").mkdir()
        self.mend(session, command="cd build && make")
        git("checkout", ".")
        assert "+LIMIT = 5" in session.another().fail(self.LOW, "cd build && make")

    @pytest.mark.parametrize("name", ["local.ini", "README.md"])
    def test_keeps_a_pass_from_being_called_flaky(self, session, name):
        session.fail(TIMED_OUT)
        session.edit("wait = 5\n", name)
        session.succeed()
        assert session.another().fail(TIMED_OUT) == ""


@pytest.mark.parametrize("before", ["LIMIT = 0\n", "LIMIT = 1\n"], ids=["clean", "dirty"])
def test_an_edit_in_a_submodule_is_shown(session, project, tmp_path, before):
    commit(tmp_path / "library", {"limits.py": "LIMIT = 0\n"})
    commit(project, {"README": "A shop.\n"})
    git("submodule", "add", str(tmp_path / "library"), "lib")
    git("commit", "-m", "Add the library")
    (project / "lib" / "limits.py").write_text(before)
    session.fail("error: the limit is too low")
    (project / "lib" / "limits.py").write_text("LIMIT = 5\n")
    session.succeed()
    (project / "lib" / "limits.py").write_text(before)
    told = session.another().fail("error: the limit is too low")
    assert f"--- lib/limits.py\n> -{before}> +LIMIT = 5" in told


def test_the_edit_for_one_slip_is_not_offered_for_another(session):
    session.fix('File "a.py", line 1\n  x = (\nSyntaxError: invalid syntax')
    assert session.another().fail('File "b.py", line 9\n  def f\nSyntaxError: invalid syntax') == ""


def test_checks_that_fail_apart_and_pass_together_each_keep_their_fix(session, project):
    session.fail("File \"a.py\", line 1\nKeyError: 'a'", "python a.py")
    session.fail("File \"b.py\", line 1\nKeyError: 'b'", "python b.py")
    session.edit("first = 1\n", "a.py")
    session.edit("second = 2\n", "b.py")
    session.succeed("python a.py && python b.py")
    for name in ("a.py", "b.py"):
        (project / name).write_text("")
    assert "+second" in session.another().fail(
        "File \"b.py\", line 1\nKeyError: 'b'", "python b.py"
    )


@pytest.mark.parametrize("name", ["README.md", "unrelated.py"])
def test_an_unrelated_edit_is_not_the_fix_of_a_flaky_check(session, memory, name):
    session.fail(TIMED_OUT)
    session.succeed()
    later = session.another()
    later.fail(TIMED_OUT)
    later.fail(TIMED_OUT)
    later.edit("Reworded.\n", name)
    later.succeed()
    [fix] = memory.query(TIMED_OUT).fixes
    assert (fix.kind, fix.worked, fix.failed) == ("retry", 1, 1)


@pytest.mark.parametrize(
    ("error", "followed"),
    [
        (UNSET, "CHANNEL=beta pytest"),
        (f"tests/b.py:9: in f\nE   {UNSET}", "CHANNEL=beta pytest"),
        (UNSET, "make test"),
    ],
    ids=["another way", "another place", "another job"],
)
def test_a_lesson_that_is_followed_with_success_is_verified(session, memory, error, followed):
    lesson = analysis(f"On KeyError: 'CHANNEL', run `{followed}`.")
    kept = memory.generate("Test", UNSET, analysis=lesson).reflection.id
    for name in "abcd":
        assert followed in session.another(name).fail(error, "pytest")
        session.another(name).succeed(followed)
    assert memory.show(kept).reflection.state == "verified"


def test_the_terminal_learns_and_tells_as_a_hook_does(memory, project):
    commit(project, {"README": "A shop.\n"})
    (project / "api" / "go.sh").write_text('echo "${CHANNEL:?is not set}"')
    memory.terminal_exec("cd api && sh go.sh")
    assert memory.terminal_exec("CHANNEL=beta sh go.sh", cwd="api").fixed
    with Reflexion() as later:
        failed = later.terminal_exec("sh api/go.sh 2>&1 | tail")
        task = later.start("Release", "It works.", check="cd api && sh go.sh").task_id
        evaluated = later.evaluate(task, "Ran it.")
    [fix] = failed.fixes
    assert fix.text == "Use `CHANNEL=beta` for `go.sh`."
    assert (memory.query(failed.stdout).fixes, evaluated.lessons) == ([fix], [fix.text])
    assert "No lesson applies" not in cli("query", failed.stdout).stdout


class TestUpkeep:
    @pytest.fixture
    def fix(self, session, memory):
        session.fail(UNSET, "make")
        session.succeed("CHANNEL=beta make")
        return memory.list().fixes[0].id

    def test_it_is_listed_and_shown(self, fix):
        assert "variable: CHANNEL" in cli("list").stdout
        assert cli("show", fix[:8]).stdout.startswith("Use `CHANNEL=beta`")

    def test_it_can_be_retired_and_restored(self, fix, memory):
        assert memory.feedback(fix, "wrong").state == "retired"
        assert memory.query(UNSET).fixes == []
        memory.restore(fix)
        assert memory.query(UNSET).fixes
        cli("retire", fix)
        assert "retired" in cli("list", "--fixes").stdout

    def test_it_can_be_forgotten(self, fix, memory):
        assert memory.forget(fix).removed["fixes"] == 1
        assert "CHANNEL=beta" not in cli("export").stdout
        with pytest.raises(NotFound):
            memory.show(fix)

    def test_it_stays_for_as_long_as_some_failure_that_it_mended_does(self, fix, session, memory):
        session.another().fail(UNSET, "make")
        session.another().succeed("CHANNEL=beta make")
        for is_last in (False, True):
            assert ("fixes" in memory.forget(memory.show(fix).failures[0].id).removed) == is_last

    def test_it_is_exported_and_imported(self, fix, memory, new_location, tmp_path):
        memory.export_file(tmp_path / "backup.jsonl")
        with Reflexion(db=new_location()) as other:
            other.import_file(tmp_path / "backup.jsonl")
            assert other.query(UNSET).fixes == memory.query(UNSET).fixes != []

    def test_one_that_worked_again_outlasts_pruning(self, fix, session, memory):
        session.fix(ERROR)
        session.another().fail(UNSET, "make")
        session.another().succeed("CHANNEL=beta make")
        memory.prune(older_than=0)
        assert [each.id for each in memory.list().fixes] == [fix]


def test_two_checks_that_pass_in_one_line_each_keep_their_own_edit(session, store):
    for name in ("tax", "size"):
        session.edit("key = 'old'\n", f"{name}.py")
    for name in ("tax", "size"):
        session.fail(f"KeyError: '{name}'", f"python3 {name}.py")
    for name in ("tax", "size"):
        session.edit(f"key = '{name}'\n", f"{name}.py")
    session.succeed("python3 tax.py && python3 size.py")
    assert [each.files for each in store.fixes.all()] == [["tax.py"], ["size.py"]]


class TestTheBriefing:
    def find(self, session, name, error=UNSET, failing="make", passing="CHANNEL=beta make"):
        later = session.another(name)
        told = later.start()
        later.fail(error, failing)
        later.succeed(passing)
        return told

    def test_holds_a_way_once_two_conversations_had_to_find_it(self, session, memory):
        assert [self.find(session, name) for name in "aab"] == [""] * 3
        told = session.start()
        assert "> For `make`, use `CHANNEL=beta`." in told
        assert session.start("resume") == ""
        helper = replace(session, subagent="a1")
        assert (
            memory.briefing().text
            == helper.send("SubagentStart")
            == session.start("compact")
            == told
        )
        assert "CHANNEL=beta" in session.fail(UNSET, "make")

    @pytest.mark.parametrize("is_used", [True, False])
    def test_keeps_a_way_for_as_long_as_it_is_used(self, session, store, is_used):
        for name in "ab":
            self.find(session, name)
        store.runs.delete(run.id for run in store.runs.all())
        for number in range(12):
            session.another(str(number)).start()
        session.succeed("CHANNEL=beta make" if is_used else "make")
        assert bool(session.start()) == is_used

    def test_does_not_make_a_rule_of_a_fetch(self, session):
        behind = "! [rejected] a -> a (fetch first)"
        for name in "ab":
            self.find(session, name, behind, "git push", "git pull --rebase && git push")
        assert session.start() == ""
        assert "`git pull --rebase`" in session.fail(behind, "git push")

    def test_drops_a_way_whose_program_is_gone_until_it_works_again(self, session):
        for name in "ab":
            self.find(session, name, NO_YAML, "pytest", "poetry run pytest")
        session.fail("bash: poetry: command not found", "poetry run pytest")
        assert session.another("c").start() == ""
        session.succeed("poetry run pytest")
        assert "poetry run" in session.another("d").start()

    @pytest.mark.parametrize(
        ("error", "stays"), [(FAILED_TEST, True), ("error: a bad lock", False)]
    )
    def test_drops_a_way_that_keeps_failing_but_not_for_what_the_tests_find(
        self, session, error, stays
    ):
        for name in "ab":
            self.find(session, name, NO_YAML, "pytest", "poetry run pytest")
        for name in "cde":
            session.another(name).fail(error, "poetry run pytest")
        assert ("poetry" in session.start()) == stays

    @pytest.mark.parametrize(
        ("way", "file", "before", "after"),
        [
            ("source env.sh && make", "env.sh", "export CHANNEL=b", None),
            ("npm run env && make", "package.json", '{"scripts": {"env": "x"}}', "{}"),
        ],
    )
    def test_drops_a_way_whose_script_is_gone(self, session, project, way, file, before, after):
        (project / file).write_text(before)
        for name in "ab":
            self.find(session, name, passing=way)
        assert way.partition(" &&")[0] in session.another("c").start()
        (project / file).write_text(after) if after else (project / file).unlink()
        assert (session.start(), session.fail(UNSET, "make")) == ("", "")

    def test_holds_only_the_later_of_two_ways_that_contradict(self, session):
        for name in "ab":
            self.find(session, name, NO_YAML, "pytest", "poetry run pytest")
        for name in "cd":
            self.find(session, name, NO_PYTEST, "python -m pytest", "uv run pytest")
        told = session.start()
        assert ("uv run" in told, "poetry" in told) == (True, False)

    def test_keeps_a_way_in_use_ahead_of_newer_ones(self, session):
        for name in "ab":
            self.find(session, name)
        session.succeed("CHANNEL=beta make")
        for job, name in product(("a.sh", "b.sh", "c.sh", "d.sh"), "cde"):
            self.find(session, name, UNSET, f"sh {job}", f"CHANNEL=x sh {job}")
        assert "CHANNEL=beta" in session.start()

    def test_names_what_three_conversations_met_while_it_keeps_coming_back(self, session):
        too_long = "a.py:1:101: E501 Line too long (104 > 100)"
        told = []
        for name in "abcd":
            told.append(session.another(name).start())
            session.another(name).fail(too_long, "ruff check")
            session.another(name).fail("a.c:1:1: error: ';' expected", "make")
        line = "> Errors that keep coming back here: E501 Line too long (104 > 100).\n"
        assert [line in each for each in told] == [False, False, False, True]
        assert [bool(session.another(str(n)).start()) for n in range(14)][-1] is False

    def test_opens_with_what_is_pinned_until_that_is_undone(self, session, memory, lesson):
        for name in "ab":
            self.find(session, name)
        before, fix = memory.briefing().text, memory.list().fixes[0].id
        pinned = [memory.pin(each).lesson for each in ("Never push to main.", lesson, fix[:8])]
        assert memory.pin("never push to main").lesson.id == pinned[0].id
        assert session.start().splitlines()[1:-1] == [f"> {each.text}" for each in pinned]
        for each in (pinned[0].id, lesson, fix):
            cli("unpin", each)
        assert memory.briefing().text == before

    def test_says_a_rule_once_though_two_fixes_have_it(self, session, memory):
        self.find(session, "a", "No module named 'shop'", "make", "PYTHONPATH=src make")
        for name in "bc":
            self.find(session, name, "KeyError: 'PYTHONPATH'", "make", "PYTHONPATH=src make")
        [once] = (fix for fix in memory.list().fixes if fix.worked == 1)
        memory.pin(once.id)
        assert session.start().count("PYTHONPATH=src") == 1

    def test_counts_what_does_not_fit(self, session):
        assert "told nothing" in cli("briefing").stdout
        said = [cli("pin", f"Rule {number}: {'be careful ' * 40}").stdout for number in range(5)]
        assert ["did not fit" in each for each in said] == [False] * 4 + [True]
        assert len(session.start()) <= 2000
        findings = json.loads(cli("doctor", "--json").stdout)["findings"]
        assert any("1 of 5 did not fit" in each["detail"] for each in findings)
        assert "fewer words" in cli("pin", "x" * 501, exit_code=2).stderr


@pytest.mark.parametrize(
    ("failed", "passed", "kinds"),
    [
        ("cargo build", "cargo test", ["edit"]),
        ("go build ./...", "go vet ./...", ["edit"]),
        ("cargo test", "cargo build", []),
        ("cargo build --features full", "cargo test", []),
        ("go build ./cart", "go test ./tax", []),
    ],
)
def test_a_job_that_compiles_as_much_shows_a_compile_error_gone(
    session, memory, failed, passed, kinds
):
    session.fail("error[E0425]: cannot find value `total` in this scope\n --> a.rs:1:1", failed)
    session.edit("let total = 0;\n", "a.rs")
    session.succeed(passed)
    assert [fix.kind for fix in memory.list().fixes] == kinds


def test_an_old_commit_message_is_not_held_up_as_an_example(session):
    error = "fatal: pathspec 'api/cart.py' did not match any files"
    session.fail(error, 'cd api && git commit api/cart.py -m "Add the cart\n\nIt totals."')
    session.succeed('git commit api/cart.py -m "Add the cart\n\nIt totals."')
    told = session.another().fail(error, 'cd api && git commit api/cart.py -m "Mend it"')
    assert "from the project's root" in told
    assert "It totals" not in told


@pytest.mark.parametrize(("body", "kinds"), [("pass", []), ("assert total() == 5", ["edit"])])
def test_an_emptied_test_is_no_fix_and_a_corrected_one_is(session, memory, body, kinds):
    session.edit("def test_total():\n    assert total() == 4\n", "test_cart.py")
    session.fail("FAILED test_cart.py::test_total - assert 5 == 4\n1 failed in 0.1s", "pytest")
    session.edit(f"def test_total():\n    {body}\n", "test_cart.py")
    session.succeed("pytest", "1 passed in 0.1s")
    assert [fix.kind for fix in memory.list().fixes] == kinds


@pytest.mark.parametrize(
    "then", [["export CHANNEL=b && make"], ["export CHANNEL=b", "make"]], ids=["joined", "apart"]
)
def test_exporting_the_variable_is_heeding_the_advice(session, memory, then):
    session.fail(UNSET, "make")
    session.succeed("CHANNEL=b make")
    again = session.another()
    assert again.fail(UNSET, "make")
    assert not any(map(again.succeed, then))
    assert memory.stats().advice.helped == 1
    assert max(fix.worked for fix in memory.list().fixes) == 3 - len(then)


def test_whoever_corrects_a_shared_fix_is_told_of_its_file(session, memory, project):
    commit(project, {"a.txt": ""})
    session.fail(UNSET, "make")
    session.succeed("CHANNEL=b make")
    [fix] = memory.list().fixes
    memory.share(fix.id)
    pinned = memory.pin(fix.id).lesson
    for done in (memory.retire(fix.id), memory.edit(pinned.id, lesson="Use no channel.")):
        assert "still told .reflexion/lessons/" in done.notes[-1]
