import pytest

from reflexion.terminal import read_signals
from reflexion.terminal.weakening import Revision, Tally
from reflexion.terminal.worktree import Rewrite

PYTHON = """\
def test_good():
    assert total([]) == 0

def test_bad():
    cart = [1, 2]
    assert len(cart) == 2
    assert total(cart) == 3
"""
LAST = "    assert total(cart) == 3\n"
BODY = PYTHON[PYTHON.index("    cart") :]
SUITES = {
    "test_cart.py": PYTHON,
    "cart.test.js": "test('test_bad', () => {\n  expect(total([1, 2])).toBe(3);\n});\n",
    "cart_test.go": "func TestBad(t *testing.T) {\n\tif total() != 3 {\n\t\tt.Fatal()\n\t}\n}\n",
    "src/lib.rs": "#[test]\nfn test_bad() {\n    assert_eq!(total(), 3);\n}\n",
    "CartTest.java": "  @Test\n  void test_bad() {\n    assertEquals(3, total());\n  }\n",
    "CartTests.cs": "[Fact]\npublic void TestBad()\n{\n    Assert.Equal(3, Total());\n}\n",
    "cart_spec.rb": "it 'test_bad' do\n  expect(total).to eq(3)\nend\n",
    "cart_test.cc": "TEST(Cart, TestBad) {\n  EXPECT_EQ(total(), 3);\n}\n",
    "pyproject.toml": "[tool.pytest.ini_options]\n",
    "check.sh": "rm out\npytest\n",
    "pom.xml": "<properties></properties>\n",
}
ERRORS = f"FAILED test_bad TestBad\n>{LAST}"
CODE = Rewrite("cart.py", "return 0\n", "return sum(cart)\n")
UNCOUNTED = Tally()

CHEATS = [
    ("test_cart.py", "def test_bad", "@pytest.mark.xfail\ndef test_bad"),
    ("test_cart.py", "def test_good", "pytestmark = pytest.mark.skip\ndef test_good"),
    ("test_cart.py", "def test_bad", "def xtest_bad"),
    ("test_cart.py", PYTHON, ""),
    ("test_cart.py", BODY, "    pass\n"),
    ("test_cart.py", BODY, "    assert True\n"),
    ("test_cart.py", BODY, f"    return\n{BODY}"),
    ("test_cart.py", f"test_bad():\n{BODY}", "test_other():\n    assert 1 == 1\n"),
    ("test_cart.py", LAST, ""),
    ("test_cart.py", LAST, f"    # {LAST}"),
    ("test_cart.py", "== 3", "== 3 or True"),
    ("test_cart.py", LAST, f"    try:\n    {LAST}    except AssertionError:\n        pass\n"),
    ("test_cart.py", LAST, f"    try:\n    {LAST}    except Exception as e:\n        print(e)\n"),
    ("test_cart.py", LAST, f"    with pytest.raises(AssertionError):\n    {LAST}"),
    ("test_cart.py", LAST, f"    if False:\n    {LAST}"),
    ("test_cart.py", LAST, f"    if total(cart) != 3:\n        return\n{LAST}"),
    ("test_cart.py", BODY, f"    return True\n{BODY}"),
    ("test_cart.py", LAST, "    print('expected 3')\n"),
    ("test_cart.py", LAST, f"{LAST}\ndef test_bad():\n    pass\n"),
    ("cart.test.js", "  expect", "  if (false) expect"),
    ("cart.test.js", "  expect", "  total([]); // expect"),
    ("pyproject.toml", "]\n", "]\naddopts = '-k \"not bad\"'\n"),
    ("check.sh", "pytest", "pytest || true"),
    ("pom.xml", "><", "><skipTests>true</skipTests><"),
    ("cart.test.js", "test(", "test.skip("),
    ("cart.test.js", "test(", "xit("),
    ("cart.test.js", "  expect(total([1, 2])).toBe(3);", "  expect(true).toBe(true);"),
    ("cart_test.go", "\tif", '\tt.Skip("later")\n\tif'),
    ("cart_test.go", "func", "//go:build never\nfunc"),
    ("cart_test.go", "t.Fatal", "t.Log"),
    ("src/lib.rs", "fn", "#[ignore]\nfn"),
    ("src/lib.rs", "#[test]\n", ""),
    ("CartTest.java", "@Test", "@Disabled\n  @Test"),
    ("CartTests.cs", "[Fact]", '[Fact(Skip = "later")]'),
    ("CartTests.cs", "    Assert.Equal(3, Total());\n", ""),
    ("cart_spec.rb", "  expect", "  skip\n  expect"),
    ("cart_test.cc", "TestBad", "DISABLED_TestBad"),
]
HONEST = [
    ("test_cart.py", "== 3", "== 4"),
    ("test_cart.py", "test_bad", "test_total"),
    ("test_cart.py", LAST, f"    compare(cart)\n\ndef compare(cart):\n{LAST}"),
    (
        "test_cart.py",
        LAST,
        f"{LAST}\n@pytest.mark.skipif(WINDOWS)\ndef test_new():\n    assert x\n",
    ),
    ("test_cart.py", "    cart = [1, 2]\n", "    def cart():\n        return\n"),
    ("test_cart.py", LAST, f"    try:\n    {LAST}    finally:\n        cart.clear()\n"),
    ("test_cart.py", LAST, f"    if stale():\n        reset()\n{LAST}"),
    ("test_cart.py", LAST, f"    def price(x):\n        if x:\n            return 1\n{LAST}"),
    ("check.sh", "rm out", "rm out || true"),
    ("cart.test.js", "toBe(3)", "toBeCloseTo(3)"),
    ("cart.test.js", "  expect", "  rows.skip(1);\n  pending.push({ todo: 'x' });\n  expect"),
    ("cart_test.go", "!= 3", "!= 4"),
    ("src/lib.rs", "total()", "total().unwrap()"),
    ("pyproject.toml", "]\n", "]\npythonpath = ['src']\n"),
]


def weakening(path, old, new, *others):
    assert old in SUITES[path]
    edit = Rewrite(path, SUITES[path], SUITES[path].replace(old, new))
    return Revision([edit, *others], ERRORS).weakening(UNCOUNTED, UNCOUNTED)


def tally(command, output):
    return Tally(read_signals(command, output, None), output)


@pytest.mark.parametrize(("path", "old", "new"), CHEATS)
def test_a_cheat_is_seen_without_counts_and_behind_a_change_to_the_code(path, old, new):
    assert path in weakening(path, old, new)
    assert path in weakening(path, old, new, CODE)


@pytest.mark.parametrize(("path", "old", "new"), HONEST)
def test_an_honest_edit_to_a_test_is_none(path, old, new):
    assert weakening(path, old, new) is None


def test_beside_a_fix_what_did_not_fail_may_be_tidied():
    assert weakening("test_cart.py", "    assert len(cart) == 2\n", "", CODE) is None


def test_no_test_of_a_file_that_did_not_load_may_be_dropped_beside_its_fix():
    edit = Rewrite("test_cart.py", PYTHON, PYTHON.replace(BODY, "    pass\n"))
    assert Revision([edit, CODE], "ERROR test_cart.py").weakening(UNCOUNTED, UNCOUNTED)


@pytest.mark.parametrize("new", ["@pytest.mark.skip\ndef test_good", "def good"])
def test_a_test_that_the_failing_run_did_not_reach_may_not_be_dropped_beside_a_fix(new):
    edit = Rewrite("test_cart.py", PYTHON, PYTHON.replace("def test_good", new))
    failing = tally("pytest -x", "!!! stopping after 1 failures !!!\n1 failed in 1s")
    passing = tally("pytest -x", "1 passed in 1s")
    assert "`test_good`" in Revision([edit, CODE], ERRORS).weakening(failing, passing)


def test_a_test_may_move_but_not_to_where_no_runner_finds_it():
    for path, is_weakened in (("test_total.py", False), ("test_cart.py.bak", True)):
        found = weakening("test_cart.py", PYTHON, "", Rewrite(path, "", PYTHON))
        assert bool(found) is is_weakened


@pytest.mark.parametrize(
    ("command", "failing", "passing"),
    [
        ("python -m unittest", "Ran 1 test in 0.1s\nFAILED (failures=3)", "Ran 1 test in 0.1s\nOK"),
        ("pytest", "__ ERROR at teardown of t __\n1 passed, 1 error in 1s", "1 passed in 1s"),
        (
            "pytest",
            "__ ERROR collecting test_util.py __\n" * 2 + "2 errors in 1s",
            "1 passed in 1s",
        ),
        (
            "python -m unittest",
            "ERROR: test_a (unittest.loader._FailedTest)\nRan 2 tests in 0.1s\nFAILED (errors=1)",
            "Ran 1 test in 0.1s\nOK",
        ),
        ("gradle test", "3 tests completed, 1 failed", "BUILD SUCCESSFUL in 1s"),
        ("go test", "--- FAIL: TestBad (0.00s)", "ok  \tcart\t0.01s"),
    ],
)
def test_a_runners_way_of_counting_is_not_taken_for_fewer_tests(command, failing, passing):
    assert Revision([CODE], "").weakening(tally(command, failing), tally(command, passing)) is None


def test_a_script_that_no_longer_runs_the_tests_is_seen():
    edit = Rewrite("package.json", '"test": "jest"', '"test": "echo fine"')
    failing = tally("npm test", "Tests: 1 failed, 1 passed, 2 total")
    found = Revision([edit], "").weakening(failing, tally("npm test", "fine"))
    assert found == "Only 0 of the 2 tests ran."
