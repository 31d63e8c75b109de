import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflexion.text.signature import is_generic, signature


def pytest_run(test="test_total", *, root="/w", line=7, passed=3, seconds="0.12"):
    return f"""\
============================= test session starts ==============================
platform linux -- Python 3.11.7, pytest-9.0.0
rootdir: {root}
collected {passed + 1} items

tests/test_cart.py {"." * passed}F [100%]

=================================== FAILURES ===================================
__________________________________ {test} __________________________________

tmp_path = PosixPath('/tmp/pytest-of-dev/pytest-{line}/{test}0')

    def {test}(tmp_path):
>       assert ready()
E       AssertionError

tests/test_cart.py:{line}: AssertionError
=========================== short test summary info ============================
FAILED tests/test_cart.py::{test} - AssertionError
========================= 1 failed, {passed} passed in {seconds}s ==========================
"""


def traceback(path, line, message, function="total"):
    frame = f'  File "{path}", line {line}, in {function}\n    check(row)\n    ^^^^^^^^^^'
    return f"Traceback (most recent call last):\n{frame}\n{message}"


SAME = {
    "python path": [traceback(*at, "KeyError: 'a'") for at in (("/a/x.py", 3), ("C:\\y.py", 91))],
    "pytest": [pytest_run(), pytest_run(root="/ci/b", line=31, passed=40, seconds="12.50")],
    "exit code line": ["Exit code 1\nfatal: bad object", "fatal: bad object\n"],
    "colours": ["\x1b[1;31merror\x1b[0m: no rule\r\n", "error: no rule"],
    "tsc": [f"{at}: error TS2304: Cannot find name 'x'." for at in ("a.ts(1,2)", "b/c.ts(30,4)")],
    "node": [f"Error: no\n    at f ({at})" for at in ("/a/b.js:1:2", "file:///c/d.mjs:33:4")],
    "address": [f"Error: <Job at {at}> is closed" for at in ("0x7f3a2c001d90", "0x10a4be3d0")],
    "iso time": [f"{at} ERROR lost" for at in ("2024-01-02T03:04:05Z", "2025-11-12 13:14:15,161")],
    "syslog": [f"{at}: lost" for at in ("Jan  2 03:04:05 app[12]", "Nov 12 13:14:15 app[9876]")],
    "duration": ["--- FAIL: TestA (0.01s)", "--- FAIL: TestA (1m2.5s)"],
    "pid": ["worker died (pid 12)", "worker died (pid 43210)"],
    "uuid": [f"job {c * 8}-1111-2222-3333-{c * 12} is lost" for c in "a7"],
    "temp folder": [f"cannot read /tmp/{name}/out.json" for name in ("tmpab_1x9zq", "build-77")],
    "temp name": [f"cannot remove '/tmp/{name}'" for name in ("tmpabcdwxyz", "tmp.X81kQz")],
    "order": ["FAILED t.py::a\nFAILED t.py::b", "FAILED t.py::b\nFAILED t.py::a"],
}
DIFFERENT = {
    "name": ["KeyError: 'a'", "KeyError: 'b'"],
    "port": [f"connect ECONNREFUSED 127.0.0.1:{port}" for port in (5432, 6379)],
    "port of a host": [f"cannot reach db.example.com:{port}" for port in (5432, 6379)],
    "port in a url": [f"cannot get http://api.example.com:{port}/x" for port in (80, 81)],
    "status": ["HTTP 404 from the server", "HTTP 500 from the server"],
    "exit code": ["worker exited with code 1", "worker exited with code 137"],
    "windows status": ["crashed with 0xC0000005", "crashed with 0xC0000135"],
    "value": ["assert 1 == 2", "assert 1 == 3"],
    "long value": ["assert 1000000000 == 0", "assert 1200000000 == 0"],
    "missing file": [f"No such file: '/app/{name}'" for name in ("a.yaml", "b.yaml")],
    "missing script": [f"error: cannot open {name}" for name in ("build.sh", "deploy.sh")],
    "module": [f"Cannot find module './{name}'" for name in ("cart", "user")],
    "pytest test": [pytest_run("test_a"), pytest_run("test_b")],
    "function": [traceback("t.py", 1, "AssertionError", name) for name in ("test_a", "test_b")],
    "detail": [f"error[E0308]: mismatched types\n | expected `{t}`" for t in ("u8", "String")],
}


@pytest.mark.parametrize(("first", "second"), SAME.values(), ids=SAME)
def test_the_same_error_has_one_signature(first, second):
    assert signature(first) == signature(second)
    assert not is_generic(signature(first))


@pytest.mark.parametrize(("first", "second"), DIFFERENT.values(), ids=DIFFERENT)
def test_different_errors_have_different_signatures(first, second):
    assert signature(first) != signature(second)


@pytest.mark.parametrize(
    "text",
    ["", "\n", "Exit code 1", "Exit code 137\n", "FAILED", "command failed", "Exit code 2\nError"],
)
def test_text_that_says_nothing_is_generic(text):
    assert is_generic(signature(text))


@pytest.mark.parametrize("text", ["Error 404", "Killed", "npm", "连接超时"])
def test_short_text_that_says_something_is_not_generic(text):
    assert not is_generic(signature(text))


NAMES = st.text("ghijklnopq", min_size=2, max_size=8)
PATHS = st.builds(
    lambda root, folders, slash: root + slash.join(folders),
    st.sampled_from(["", "/", "./", "~/", "C:\\"]),
    st.lists(NAMES, min_size=1, max_size=4),
    st.sampled_from("/\\"),
)
INCIDENTALS = st.fixed_dictionaries(
    {
        "path": PATHS,
        "number": st.integers(1, 99_999),
        "address": st.integers(2**40, 2**47).map(hex),
        "time": st.datetimes().map(lambda moment: moment.isoformat()),
        "id": st.uuids(),
        "seconds": st.floats(0, 999).map("{:.2f}".format),
    }
)
REPORTS = st.sampled_from(
    [
        traceback("{path}.py", "{number}", "KeyError: '{name}'"),
        "{path}.ts({number},4): error TS2304: Cannot find name '{name}'.",
        "{path}.rs:{number}:9: error: no field `{name}`",
        "TypeError: {name} is not a function\n    at run ({path}.js:{number}:7)",
        "{time} ERROR job {id} lost {name} after {seconds}s (pid {number})",
        "RuntimeError: <{name} object at {address}> is closed",
    ]
)
LINES = st.lists(st.text(st.characters(exclude_characters="\x1b"), max_size=30), max_size=6)


@given(REPORTS, NAMES, INCIDENTALS, INCIDENTALS)
def test_no_path_line_address_time_or_id_changes_a_signature(report, name, one, other):
    assert signature(report.format(name=name, **one)) == signature(
        report.format(name=name, **other)
    )


@given(REPORTS, st.sets(NAMES, min_size=2, max_size=2), INCIDENTALS)
def test_the_name_that_an_error_is_about_always_changes_its_signature(report, names, incidentals):
    assert len({signature(report.format(name=name, **incidentals)) for name in names}) == 2


@given(LINES, st.sampled_from(["\x1b[1;31m{}\x1b[0m\n", "{}\r\n", "    {}  \n\n"]))
def test_colours_line_ends_and_indentation_never_change_a_signature(lines, style):
    assert signature("".join(map(style.format, lines))) == signature("\n".join(lines))
