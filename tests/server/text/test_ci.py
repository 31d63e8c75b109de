import pytest

from reflexion.terminal import read_signals
from reflexion.text.causes import causes_of
from reflexion.text.ci import STEP_CHARS, failed_part
from reflexion.text.shorten import shorten
from reflexion.text.signature import is_generic, signature

ERROR = ["Checking the schema", "error: the schema is stale"]
NOISE = ["curl: (7) Failed to connect to localhost port 80", "Error: retrying the download"]
STAMPS = {
    "github": "2031-04-05T06:07:08.1234567Z ",
    "gh": "lint\tRun make\t2031-04-05T06:07:08.1234567Z ",
    "gitlab": "2031-04-05T06:07:08.123456Z 01O ",
    "jenkins": "[2031-04-05T06:07:08.123Z] ",
    "jenkins-console": "06:07:08  ",
    "docker": "#12 3.456 ",
    "compose": "web-1  | ",
    "ts": "Apr  5 06:07:08 ",
}


def stamped(runner, lines):
    return "".join(f"{STAMPS[runner]}{line}\n" for line in lines)


def github(output):
    lines = ["##[group]Run make tools", "make tools", "##[endgroup]", *NOISE]
    lines += ["##[group]Run make schema", "env:", "  ON_ERROR: fail", "##[endgroup]", *output]
    lines += ["##[error]Process completed with exit code 2.", "Post job cleanup.", *NOISE]
    return "\ufeff" + stamped("github", lines)


def gitlab(output):
    lines = ["section_start:1700000000:step_script\r\x1b[0KExecuting the script"]
    lines += ["\x1b[32;1m$ make tools\x1b[0;m", *NOISE, "\x1b[32;1m$ make schema\x1b[0;m", *output]
    lines += ["section_end:1700000009:step_script\r\x1b[0K", "Running after_script", "$ ./report"]
    return stamped("gitlab", [*lines, *NOISE, "\x1b[31;1mERROR: Job failed: exit code 2"])


def jenkins(output):
    lines = ["[Pipeline] sh", "+ make tools", *NOISE, "[Pipeline] sh", "+ make schema", *output]
    lines += ["[Pipeline] }", "[Pipeline] { (Declarative: Post Actions)", "[Pipeline] sh", *NOISE]
    return stamped("jenkins", [*lines, "ERROR: script returned exit code 2", "Finished: FAILURE"])


def docker(output):
    lines = ["#7 [tools 1/2] RUN make tools", "#8 [app 2/3] RUN make schema"]
    for line in output:
        lines += [f"#8 0.512 {line}", f"#7 0.513 {NOISE[0]}"]
    verdict = 'process "/bin/sh -c make schema" did not complete successfully: exit code: 2'
    return "\n".join([*lines, f"#8 ERROR: {verdict}", f"ERROR: failed to solve: {verdict}"])


def keys(error):
    return [cause.key for cause in causes_of(error)]


@pytest.mark.parametrize("runner", STAMPS)
def test_a_runners_prefix_changes_no_signal_cause_or_signature(runner):
    lines = ["E   KeyError: 'cost'", "FAILED test_a.py::test_b", "== 1 failed, 4 passed in 0.2s =="]
    log, bare = stamped(runner, lines), "\n".join(lines)
    assert read_signals("sh ci.sh", log, 1) == read_signals("sh ci.sh", bare, 1)
    assert (keys(log), signature(log)) == (["exception: KeyError 'cost'"], signature(bare))
    [passed] = read_signals("sh ci.sh", stamped(runner, ["== 5 passed in 0.2s =="]), 0)
    assert passed.count == 5


@pytest.mark.parametrize("runner", [github, gitlab, jenkins, docker])
def test_only_the_step_that_failed_is_read(runner):
    part = failed_part(runner(ERROR))
    heading, *lines = part.split("\n")
    assert "make schema" in heading
    assert lines[:2] == ERROR
    assert keys(runner(ERROR)) == keys(part) == ["error: the schema is stale"]
    assert failed_part(part) == part


@pytest.mark.parametrize("runner", [github, gitlab, jenkins])
def test_a_step_is_signed_as_it_would_be_at_a_desk(runner):
    assert signature(runner(ERROR)) == signature("\n".join(ERROR))
    assert is_generic(signature(runner([])))


@pytest.mark.parametrize("runner", [github, gitlab, jenkins, docker])
def test_of_a_long_step_the_failure_is_kept_and_no_error_of_a_passing_test(runner):
    words = [f"{a}{b}{c}" for a in "abcdefghij" for b in "klmnopqrst" for c in "uvwxyz"]
    passing = [e for w in words for e in (f"ERROR: {w} is refused", f"test error::{w} ... ok")]
    failure = ["--- FAIL: TestTotal (0.01s)", "    cart_test.go:9: got 4, want 5"]
    part = failed_part(runner([*passing, *(f"set up {w}" for w in words), *failure, *words]))
    assert "\n".join(failure) in part
    assert "refused" not in part
    assert len(part) <= STEP_CHARS


def test_an_action_fails_by_its_annotation_alone():
    lines = ["##[group]Run shop/deploy@v1", "##[endgroup]", "##[error]Input required: token"]
    log = stamped("github", [*NOISE, *lines, "Post job cleanup.", *NOISE])
    assert failed_part(log) == "[Failed step: Run shop/deploy@v1]\nError: Input required: token"


@pytest.mark.parametrize(
    "text",
    [
        "2031-04-05T06:07:08Z ERROR the queue is full",
        "06:07:08 started\nTraceback (most recent call last):\n  boom\nKeyError: 'a'",
        "#1 is the wrong answer\nerror: see section_two",
    ],
)
def test_a_programs_own_output_stays_as_it_is(text):
    assert failed_part(text) == text


def test_passing_tests_that_are_named_error_crowd_no_error_out_of_any_output():
    passing = [f"test error::case_{n}_fails ... ok" for n in range(2000)]
    assert ERROR[1] in shorten("\n".join([*passing, *ERROR, *passing]), 2000)


def test_a_whole_log_is_stored_as_its_error_and_finds_the_lesson_for_one_of_its_errors(memory):
    errors = [
        f"error[E0{n}00]: cannot move the {w} out of its basket" for n, w in enumerate("abcdef")
    ]
    wanted = "error[E0308]: mismatched types\n --> tests/ui/wrong_total.rs:5:5\n"
    wanted += "the snapshot of wrong_total differs"
    memory.generate("CI", wanted, analysis={"lesson": "Bless the new output."})
    log = github([*(f"Compiling crate {n}" for n in range(900)), *errors, *wanted.split("\n")])
    assert memory.query(log).applicable_lessons == ["Bless the new output."]
    assert memory.query(github([*errors, "the snapshot of tax differs"])).matches == []

    [stored] = memory.show(memory.generate("CI", log).failure_id).failures
    assert stored.error.startswith("[Failed step: Run make schema (exit code 2)]\n")
    assert stored.error.endswith(wanted)
