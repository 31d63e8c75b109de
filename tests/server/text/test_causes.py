import pytest

from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion.text.rules import rules


def keys(error):
    return [cause.key for cause in causes_of(error)]


@pytest.mark.parametrize("rule", rules(), ids=lambda rule: f"{rule.kind}: {rule.name}")
def test_each_rule_names_its_example(rule):
    assert keys(rule.example) == [f"{rule.kind}: {rule.name}"]


def test_one_output_can_have_several_causes_whatever_stands_before_its_lines():
    error = (
        "[lint:go] a.go:12:9: Error return value is not checked (errcheck)\n"
        "[lint:go] b.go:3:1: Error return value is not checked (errcheck)\n"
        "web:typecheck: src/a.ts(4,7): error TS2304: Cannot find name 'cart'.\n"
    )
    assert keys(error) == ["lint: errcheck", "compile: TS2304 Cannot find name 'cart'"]


@pytest.mark.parametrize(
    ("error", "key"),
    [
        ("head: -s: No such file or directory", "syntax: stray arguments"),
        (
            "tail: cannot open 'curl' for reading: No such file or directory\n"
            "tail: cannot open 'localhost/health' for reading: No such file or directory",
            "syntax: stray arguments",
        ),
        ("head: === Cart ===: No such file or directory", "syntax: stray arguments"),
        ("head: cannot open 'a.log' for reading: No such file or directory", "file: a.log"),
        ("wc: shop/cart.go: open: No such file or directory", "file: cart.go"),
        ("stat ./cmd/shop/...: no such file or directory", "file: shop"),
        ("bash: line 1: .venv/bin/pytest: No such file or directory", "program: pytest"),
        ("@shop/web:test:unit: (fail) cart > adds [2ms]", "test: cart > adds"),
        ("error: could not apply 12ab34c... Add the tax", "git: merge conflict"),
    ],
)
def test_a_cause_names_what_went_wrong_and_no_word_beside_it(error, key):
    assert keys(error) == [key]


@pytest.mark.parametrize(
    "aside",
    [
        "warning: could not open directory 'web/web/': No such file or directory",
        "[Mail] Integration disabled (SMTP_HOST not set)",
        'Received: "Unknown command: pull"',
        "✓ says when DATABASE_URL is not set",
        "web:test: (pass) cli > rejects an unknown flag --fast [1ms]",
        "main.go:11:2: could not import example.com/shop (-: # example.com/shop",
    ],
)
def test_a_warning_a_passing_test_or_a_consequence_is_no_cause(aside):
    assert keys(f"{aside}\n--- FAIL: TestTotal (0.00s)") == ["test: TestTotal"]


def test_a_failed_test_counts_only_where_nothing_says_why():
    failed = "FAILED tests/test_cart.py::test_total - assert 4 == 5"
    assert keys(failed) == ["test: test_total"]
    assert keys(f"E   KeyError: 'cost'\n{failed}") == ["exception: KeyError 'cost'"]


def test_of_chained_exceptions_the_last_counts():
    chained = "OSError: no disk\nDuring handling of the above exception:\nRuntimeError: gave up"
    assert keys(chained) == ["exception: RuntimeError gave up"]


@pytest.mark.parametrize(
    "last_words",
    [
        "ERROR: Job failed: exit code 1",
        "Error: Process completed with exit code 2.",
        "error: subprocess-exited-with-error",
        'ERROR: failed to solve: process "/bin/sh -c make" did not complete: exit code: 2',
        "error: Recipe `test` failed on line 4 with exit code 1",
        'ERROR: process "/bin/sh -c rm missing" did not complete: exit code: 1',
        "Error: apt-get install --fix-missing exited with code 100",
    ],
)
def test_a_runners_last_words_are_no_cause(last_words):
    assert keys(f"The totals differ.\n{last_words}") != keys(f"No licence.\n{last_words}")
    assert keys(f"{last_words}\nerror: no licence in NOTICE") == ["error: no licence in NOTICE"]


@pytest.mark.parametrize(
    "error",
    [
        "Error: pod vote-job terminated: OOMKilled, exit code 137",
        'fatal: "deploy" exited with status 1: invalid manifest',
        "ERROR: worker ran out of memory (exit code 137)",
    ],
)
def test_a_reason_beside_an_exit_code_is_a_cause(error):
    [key] = keys(f"Pulling the image\n{error}")
    assert key.startswith("error: ")
    assert keys(f"{error}\n  in step cache of deploy.yml:4") == [key]


def test_where_no_cause_can_be_named_the_signature_stands_in():
    assert keys("The totals differ at 10:02:07.") == keys("The totals differ at 11:40:00.")
    assert keys("The totals differ.") != keys("The taxes differ.")


@pytest.mark.parametrize(
    ("one", "other", "are_kin"),
    [
        ("OperationalError: no such table: shop_a", "OperationalError: no such table: tax_b", True),
        ("KeyError: 'cost'", "KeyError: 'size'", False),
        ("OperationalError: no such table: shop_a", "OperationalError: database is locked", False),
    ],
)
def test_causes_that_differ_only_in_a_name_are_one_family_if_the_rest_is_telling(
    one, other, are_kin
):
    assert (causes_of(one)[0].family == causes_of(other)[0].family) == are_kin


def test_a_missing_file_of_node_is_one_cause_in_any_checkout_and_under_tail():
    whole = "# Error [ERR_MODULE_NOT_FOUND]: Cannot find module '/home/a/web/dist/index.js'"
    end = "#   url: 'file:///ci/dist/index.js'\n# }\nnot ok 1 - a.test.js\n  error: 'test failed'"
    assert keys(whole) == keys(end) == ["module: dist/index.js"]
    assert causes_of(whole)[0].family != causes_of("Cannot find module 'zod'")[0].family


def test_every_kind_has_traits_and_those_that_stop_a_job_from_starting_come_first():
    at_the_start = {kind for kind in CauseKind if Cause(kind, "x").stage == 0}
    assert at_the_start == {"program", "flag", "script", "folder", "glob"}
