import pytest

from reflexion.text.causes import causes_of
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
