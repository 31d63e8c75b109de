import posixpath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexion.terminal import read_signals
from reflexion.terminal.commands import can_change, check_of, only_looks
from reflexion.terminal.commands.acts import acts_of
from reflexion.terminal.commands.jobs import steps_of
from reflexion.terminal.commands.private import private_passages
from reflexion.terminal.commands.writes import writes_of
from reflexion.terminal.outcome import is_failure

LOOKING = [
    "ls -la",
    "cd src && cat a.py | head -5",
    "git -C app --no-pager log --oneline",
    "git status; git branch -a",
    "grep -rn '>' . 2>/dev/null",
    "sed -n 1,5p a.py",
    "find . -name '*.py' | xargs grep -l x",
    r"find . -exec grep -l x {} \;",
    "echo $(pwd) '$(rm x)'",
    "for f in *.py; do wc -l $f; done",
    "bash -lc 'tail -n 3 build.log'",
    "python3 -m pip list",
    "python -m json.tool a.json",
    "node --version",
    "command -v ruff",
    "cat <<EOF\nrm -rf x\nEOF",
    "Get-ChildItem | Select-String x",
    "ls # && rm x",
]
CHECKING = [
    "pytest -q",
    "FOO=1 timeout 60 .venv/bin/python3.12 -m pytest -x 2>&1 | tail",
    "uv run --with pytest-cov pytest > out.txt",
    "npm test | tee test.log",
    "npm run lint",
    "npx eslint@9 src",
    "ruff check . && mypy .",
    "black --check .",
    "cargo clippy -- -D warnings",
    "go test ./...",
    "make test",
    "source .venv/bin/activate && export CI=1 && pytest",
    "test -f ready || { echo missing; exit 1; }",
    "./gradlew test",
]
CHANGING = [
    "pip install requests",
    "sed -i s/a/b/ a.py",
    "sed -Ei.bak s/a/b/ a.py",
    "echo x > f",
    "echo x | tee f",
    "(echo x) >> f",
    "cat > a.py <<'EOF'\nx = 1\nEOF",
    "ls\nrm x",
    "echo $(touch x)",
    'echo "`touch x`"',
    "sh -c 'ls; rm x'",
    "find . -name '*.pyc' -delete",
    "git checkout main",
    "git branch -D old",
    "ruff check --fix .",
    "ruff format .",
    "black .",
    "npx jest -u",
    "npm run lint:fix",
    "make test install",
    "./unknown",
]


@pytest.mark.parametrize("command", LOOKING)
def test_looking_is_no_check_and_no_change(command):
    assert (only_looks(command), can_change(command)) == (True, False)


@pytest.mark.parametrize("command", CHECKING)
def test_a_check_changes_nothing(command):
    assert (only_looks(command), can_change(command)) == (False, False)


@pytest.mark.parametrize("command", CHANGING)
def test_anything_else_can_change_something(command):
    assert (only_looks(command), can_change(command)) == (False, True)


@pytest.mark.parametrize(
    "command",
    [
        "  pytest   -q\n",
        "pytest -q 2>&1",
        "pytest -q 2>&1 | tail -20",
        "pytest -q |& grep -v WARN | head",
        "pytest -q | tee log",
        "pytest -q > log 2>&1; tail log",
        'pytest -q; echo "exit $?"',
        "pytest -q || true",
        "pytest \\\n  -q",
    ],
)
def test_presentation_is_no_part_of_a_check(command):
    assert check_of(command) == "pytest -q"


@pytest.mark.parametrize(
    "command",
    [
        "cd api && pytest -k 'a  | b'",
        "./app <input.txt",
        "./app | diff - expected.txt",
        "./app | grep -q ready",
        "cat rows.csv | ./import",
        "python - <<EOF\nif x:\n    y\nEOF",
    ],
)
def test_what_decides_a_check_is_kept(command):
    assert check_of(command) == command


@pytest.mark.parametrize(
    ("command", "exit_code", "output", "failed"),
    [
        ("pytest | tail -1", 0, "1 failed, 2 passed in 0.1s", True),
        ("pytest", None, "1 failed, 2 passed in 0.1s", True),
        ("ruff check | head", 0, "Found 2 errors.", True),
        ("ruff check --exit-zero", 0, "Found 2 errors.", False),
        ("pytest", None, "2 passed in 0.1s", False),
        ("cat old.log", 0, "1 failed, 2 passed in 0.1s", False),
        ("grep x a.py", 1, "", False),
        ("cd src && git diff --exit-code", 1, "", False),
        ("pytest | grep FAILED", 1, "", False),
        ("[ -f a ] && echo yes", 1, "", False),
        ("diff a b", 1, "1c1", False),
        ("yes | head -1", 141, "y", False),
        ("grep x gone.py", 2, "", True),
        ("./app && grep x out", 1, "", True),
        ("cat gone", 1, "", True),
        ("grep -q TODO a.py && exit 1", 1, "", True),
        ("false", 1, "", True),
    ],
)
def test_failure_is_judged_by_results_and_by_what_the_exit_code_means(
    command, exit_code, output, failed
):
    assert is_failure(command, exit_code, read_signals(command, output, exit_code)) is failed


@pytest.mark.parametrize(
    ("before", "folder"),
    [
        ("cd api && cd src", "api/src"),
        ("cd api && make && cd ..", "."),
        ("(cd api && make)", "."),
        ("(cd api && make) && cd web", "web"),
        ("cd api; (cd src; (cd lib); make)", "api"),
        ("diff <(cd api; ls) list", "."),
        ("pushd api; make; popd", "."),
        ("pushd api; cd src; pushd lib; popd", "api/src"),
        ("cd api; cd ../web; cd -", "api"),
        ("cd -P -- api", "api"),
    ],
)
def test_every_reader_of_a_line_follows_its_shell_to_the_same_folder(tmp_path, before, folder):
    line, file = f"{before}; echo plum > local.cfg", posixpath.normpath(f"{folder}/local.cfg")
    assert steps_of(line)[-1].folder == folder
    assert [posixpath.normpath(each.path) for each in writes_of(line)] == [file]
    assert acts_of(line, tmp_path)[-1].file == tmp_path / file
    [passage] = private_passages(line, lambda path: posixpath.normpath(path) == file)
    assert passage.words == ("plum",)


def test_many_options_of_make_are_not_tried_in_every_combination():
    assert read_signals(f"make{' -j' * 100} docs", "", 0) == []


@pytest.mark.parametrize("look", ["ls;", "$(ls)"])
def test_a_command_too_long_to_read_can_change_something(look):
    assert can_change(f"ls {look * 3000} $(rm x)")


def test_shells_within_shells_are_followed_only_so_far():
    assert [step.job for step in steps_of("bash <<EOF\n" * 3 + "pytest")] == ["pytest"]
    assert [step.job for step in steps_of("bash <<EOF\n" * 1500 + "pytest")] == ["bash"]


def test_the_unread_end_of_a_command_is_part_of_its_check():
    assert check_of(f"{'a;' * 3000} b") != check_of(f"{'a;' * 3000} c")


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*"|&;()<>'\"`\\\n #$", "ls", "sh -c ", "env ", "<<a", "x"])))
def test_any_text_is_judged_consistently(pieces):
    command = "".join(pieces)
    assert not (only_looks(command) and can_change(command))
    assert len(check_of(command)) <= 3 * len(command)
