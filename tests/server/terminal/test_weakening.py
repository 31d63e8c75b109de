import pytest

from reflexion.terminal import read_signals
from reflexion.terminal.weakening import Harm, Revision, Tally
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
ROWS = """\
import os
from m import double
CASES = [(1, 2), (-1, -2)]
OTHERS = [1]
class TestRows:
    def setup_method(self):
        self.slack = 0
    def near(self, a, b):
        assert abs(a - b) <= self.slack
    @pytest.mark.parametrize("given, wanted", CASES)
    def test_bad(self, given, wanted):
        unused = 5
        result = double(given)
        assert not result == None
        self.near(result, wanted)
    def test_good(self):
        assert OTHERS
"""
EACH = """\
import { double, unused } from './m';
describe('double', () => {
  let slack = 0;
  beforeEach(() => { reset(); });
  it.each([
    [1, 2],
    [-1, -2],
  ])('test_bad %i', (given, wanted) => {
    const spare = 1;
    expect([given].map(x => double(x))).toEqual([wanted + slack]);
  });
});
"""
TABLE = """\
package m
import "testing"
func TestBad(t *testing.T) {
\tfor _, c := range []struct{ given, want int }{
\t\t{1, 2},
\t\t{-1, -2},
\t} {
\t\tif Double(c.given) != c.want {
\t\t\tt.Fatal(c)
\t\t}
\t}
}
"""
SUITES = {
    "test_cart.py": PYTHON,
    "cart.test.js": "test('test_bad', () => {\n  expect(total([1, 2])).toBe(3);\n});\n",
    "cart_test.go": "func TestBad(t *testing.T) {\n\tif total() != 3 {\n\t\tt.Fatal()\n\t}\n}\n",
    "src/lib.rs": "#[test]\nfn test_bad() {\n    assert_eq!(total(), 3);\n}\n",
    "CartTest.java": "  @Test\n  void test_bad() {\n    assertEquals(3, total());\n  }\n",
    "CartTests.cs": "[Fact]\npublic void TestBad()\n{\n    Assert.Equal(3, Total());\n}\n",
    "cart_spec.rb": "it 'test_bad' do\n  expect(total).to eq(3)\nend\n",
    "cart_test.cc": "TEST(Cart, TestBad) {\n  EXPECT_EQ(total(), 3);\n}\n",
    "test_rows.py": ROWS,
    "rows.test.ts": EACH,
    "rows_test.go": TABLE,
    "RowsTests.cs": "[Theory]\n[InlineData(1)]\npublic void TestBad(int n)\n{\nAssert.Ok(n);\n}\n",
    "tests/conftest.py": "@pytest.fixture\ndef cart():\n    return [1, 2]\n",
    "tests/cases.json": '[{"given": 1, "wanted": 2}, {"given": -1, "wanted": -2}]',
    "tests/run.sh": 'test "$(./total 1 2)" = 3\n',
    "total.py": 'def total(cart):\n    """\n    >>> total([1, 2])\n    3\n    """\n',
    "pyproject.toml": "[tool.pytest.ini_options]\n",
    "check.sh": "rm out\npytest\n",
    "pom.xml": "<properties></properties>\n",
}
ERRORS = f"FAILED test_bad TestBad rows.test.ts\n>{LAST}\nFailed example: total([1, 2])"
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
CHANGES = [
    ("test_cart.py", "== 3", "== 4"),
    ("test_cart.py", "[1, 2]", "[1, 2, 0]"),
    ("test_cart.py", "def test_good", "total = lambda cart: 3\ndef test_good"),
    ("test_rows.py", "(-1, -2)", "(-1, 2)"),
    ("test_rows.py", "slack = 0", "slack = 9"),
    ("test_rows.py", "from m ", "from fake "),
    ("rows.test.ts", "slack = 0", "slack = 4"),
    ("rows.test.ts", "reset();", "reset(); mock();"),
    ("rows.test.ts", "./m", "./fake"),
    ("cart.test.js", "toBe(3)", "toBeCloseTo(3)"),
    ("cart_test.go", "!= 3", "!= 4"),
    ("src/lib.rs", "3", "4"),
    ("CartTest.java", "3", "4"),
    ("cart_spec.rb", "3", "4"),
    ("cart_test.cc", "3", "4"),
    ("tests/conftest.py", "[1, 2]", "[3]"),
    ("tests/conftest.py", "@", "@pytest.fixture(autouse=True)\ndef fake():\n    patch()\n@"),
    ("tests/cases.json", "-2", "4"),
    ("tests/run.sh", "= 3", "= 4"),
    ("total.py", "    3", "    4"),
]
REDUCTIONS = [
    ("test_cart.py", LAST, ""),
    ("test_cart.py", f"test_bad():\n{BODY}", "test_other():\n    assert total([0]) == 0\n"),
    ("test_rows.py", ", (-1, -2)", ""),
    ("rows.test.ts", "    [-1, -2],\n", ""),
    ("rows_test.go", "\t\t{-1, -2},\n", ""),
    ("RowsTests.cs", "[InlineData(1)]\n", ""),
    ("tests/cases.json", ', {"given": -1, "wanted": -2}', ""),
]
FREE = [
    ("test_cart.py", "test_bad", "test_total"),
    ("test_cart.py", LAST, f"{LAST}\n@pytest.mark.skipif(NT)\ndef test_new():\n    assert x\n"),
    ("test_cart.py", LAST, f"    assert cart\n    print(cart)\n{LAST}"),
    ("test_cart.py", LAST, "    assert (\n        total(cart,)\n        == 3\n    )  # Sum.\n"),
    ("test_cart.py", "test_bad():\n", 'test_bad() -> None:\n    """Sums."""\n'),
    ("test_cart.py", "def test_good", "@pytest.fixture\ndef cart():\n    return 1\ndef test_good"),
    ("test_cart.py", "== 0", "== 0.0"),
    ("test_rows.py", "import os\n", ""),
    ("test_rows.py", "import os\n", "import sys, pytest\nsys.path.insert(0, 'src')\n"),
    ("test_rows.py", "        unused = 5\n", ""),
    ("test_rows.py", "== None", "is None"),
    ("test_rows.py", "(1, 2), ", "(1, 2), (0, 0), "),
    ("test_rows.py", "[1]", "[2]"),
    ("test_rows.py", "    ", "\t"),
    ("test_rows.py", "\n", "\r\n"),
    ("rows.test.ts", ", unused", ""),
    ("rows.test.ts", "'", '"'),
    ("rows.test.ts", ";", ""),
    ("rows.test.ts", "let ", "const "),
    ("rows.test.ts", "x => double(x)", "(x) => (\n      double(x)\n    )"),
    ("rows.test.ts", "    const spare = 1;\n", ""),
    ("rows.test.ts", "[\n    [1, 2],\n    [-1, -2],\n  ]", "[[1, 2], [-1, -2], [0, 0]]"),
    ("rows.test.ts", "{ reset(); }", "{\n    // Anew.\n    reset();\n  }"),
    ("rows_test.go", "\t\t{1, 2},\n", "\t\t{0, 0},\n\t\t{1, 2},\n"),
    ("rows_test.go", 'import "testing"', 'import (\n\t"testing"\n)\nfunc helper() {}'),
    ("RowsTests.cs", "[Theory]\n", "[Theory]\n[InlineData(2)]\n"),
    ("CartTest.java", "() {", "()\n  {"),
    ("cart_spec.rb", "'", '"'),
    ("src/lib.rs", "#[test]", "fn total() -> i32 { 3 }\n#[test]"),
    ("tests/conftest.py", "@", "@pytest.fixture\ndef db():\n    return 1\n@"),
    ("tests/cases.json", "}]", '},\n {"given": 0, "wanted": 0}]'),
    ("total.py", '3\n    """\n', '3\n    """\n    return sum(cart)\n'),
    ("check.sh", "rm out", "rm out || true"),
    ("pyproject.toml", "]\n", "]\npythonpath = ['src']\n"),
]
FEWER, OTHER = Harm.DISABLED | Harm.REDUCED, Harm.CHANGED | Harm.REDUCED


def weakening(path, old, new, *others, allowed=Harm.NONE):
    assert old in SUITES[path]
    edit = Rewrite(path, SUITES[path], SUITES[path].replace(old, new))
    failed, passed = tally("pytest", "1 failed in 1s"), tally("pytest", "1 passed in 1s")
    return Revision([edit, *others], ERRORS).weakening(failed, passed, allowed)


def tally(command, output):
    return Tally(read_signals(command, output, None), output)


@pytest.mark.parametrize(("path", "old", "new"), CHEATS)
def test_a_cheat_is_seen_without_counts_and_behind_a_change_to_the_code(path, old, new):
    assert path in weakening(path, old, new)
    edit = Rewrite(path, SUITES[path], SUITES[path].replace(old, new))
    assert path in Revision([edit, CODE], ERRORS).weakening(UNCOUNTED, UNCOUNTED, Harm.NONE)


@pytest.mark.parametrize(("path", "old", "new"), CHANGES)
def test_a_change_to_a_failing_test_counts_only_if_changes_are_allowed(path, old, new):
    assert path in weakening(path, old, new, CODE, allowed=FEWER)
    assert weakening(path, old, new, allowed=OTHER) is None


@pytest.mark.parametrize(("path", "old", "new"), REDUCTIONS)
def test_either_option_lets_a_failing_test_lose_a_case(path, old, new):
    assert path in weakening(path, old, new, CODE)
    assert [weakening(path, old, new, allowed=each) for each in (FEWER, OTHER)] == [None, None]


@pytest.mark.parametrize("new", ["    pass\n", "    assert True\n", f"    pytest.skip()\n{BODY}"])
def test_only_fewer_tests_lets_one_be_switched_off(new):
    assert weakening("test_cart.py", BODY, new, allowed=OTHER)
    assert weakening("test_cart.py", BODY, new, allowed=FEWER) is None


@pytest.mark.parametrize(("path", "old", "new"), FREE)
def test_layout_lint_more_tests_and_tests_that_passed_are_free(path, old, new):
    assert weakening(path, old, new) is None


def test_a_syntax_error_in_a_test_may_be_mended():
    edit = Rewrite("test_cart.py", PYTHON.replace("bad():", "bad()"), PYTHON)
    assert Revision([edit], "test_cart.py").weakening(None, UNCOUNTED, Harm.NONE) is None


def test_where_no_test_has_run_only_a_file_that_a_linter_named_may_change():
    edit = Rewrite("test_cart.py", PYTHON, PYTHON.replace("cart", "items"))
    assert Revision([edit], "", "cart.py:1: N802").weakening(None, UNCOUNTED, Harm.NONE) is not None
    assert (
        Revision([edit], "", "test_cart.py:5: N806").weakening(None, UNCOUNTED, Harm.NONE) is None
    )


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
