"""How test runners state their counts. A tool's summary comes before its line-by-line format."""

from reflexion.terminal.signals.formats import TESTING, Tests

COUNTED = r"\d++ [a-z]++(?: [a-z]++)?"

KNOWN = (
    # Python
    Tests(
        "pytest",
        r"(?:=++ )?(?P<tally>(?:\d++ (?:subtests )?(?:passed|failed|errors?|skipped|deselected"
        r"|xfailed|xpassed|warnings?|rerun),? )++|no tests ran )in [\d.]++(?:s| seconds)",
        unless="nextest",
    ),
    Tests(
        "pytest", r"(?>\S+?::\S).* (?:(?P<passed>PASSED)|(?P<failed>FAILED|ERROR)) ++\[ *+\d++%\]$"
    ),
    Tests("pytest", r"(?:\S+\.py )?(?P<marks>[.FEsxX]++) ++\[ *+\d++%\]$"),
    Tests("pytest", r"(?P<failed>FAILED|ERROR) \S+\.py::"),
    Tests(
        "unittest",
        r"Ran (?P<total>\d++) tests? in [\d.]++s\n(?:OK|FAILED|NO TESTS RAN)(?P<tally>.*)",
    ),
    Tests("doctest", r"(?P<passed>\d++) passed(?: and (?P<failed>\d++) failed)?\.\n\**Test "),
    Tests("doctest", r"\*\*\*Test Failed\*\*\* (?P<failed>\d++) failure"),
    Tests("behave", r"(?P<passed>\d++) scenarios? passed(?P<tally>, .*)"),
    # JavaScript
    Tests(
        "jest",
        r"Test Suites: (?P<failed>\d++) failed.*\n"
        r"Tests: ++(?:\d++ (?:skipped|todo), )*+(?:(?P<passed>\d++) passed, )?\d++ total",
    ),
    Tests(
        "jest",
        r"Tests: ++(?P<tally>(?:\d++ [a-z]++, )*+\d++ total)|(?P<errors>● Test suite failed to run)"
        r"|Summary of all failing tests(?:\n(?!Test Suites:).*+)*+",  # which repeats them
    ),
    Tests("jest", r'"numPassedTests":(?P<passed>\d++)|"numFailedTests":(?P<failed>\d++)'),
    Tests(
        "vitest",
        r"Test Files ++(?P<failed>\d++) failed.*\nTests ++(?:no tests|(?P<passed>\d++) passed \()",
    ),
    Tests(
        "vitest",
        rf"Tests  ++(?P<tally>{COUNTED}(?: \| {COUNTED})*+) \(\d++\)"
        r"|⎯++ Failed Suites (?P<errors>\d++)",
    ),
    Tests(
        "mocha",
        r"(?P<passed>\d++) passing \(\d++\w++\)(?:\n\d++ pending)?(?:\n(?P<failed>\d++) failing)?",
    ),
    Tests("mocha", r'"passes": (?P<passed>\d++),\n"pending": \d++,\n"failures": (?P<failed>\d++)'),
    Tests(
        "node:test",
        r"[#ℹ] pass (?P<passed>\d++)\n[#ℹ] fail (?P<failed>\d++)\n[#ℹ] cancelled (?P<errors>\d++)",
    ),
    Tests("deno", r"(?:ok|FAILED) \| (?P<passed>\d++) passed[^|\n]*+\| (?P<failed>\d++) failed"),
    Tests(
        "bun",
        r"(?P<passed>\d++) pass\n(?:\d++ (?:skip|todo|filtered out)\n)*(?P<failed>\d++) fail$",
    ),
    Tests("ava", r"(?P<tally>\d++ tests? [a-z]++)$", when=r"\bava\b", needs=r"\d tests? passed$"),
    Tests("ava", r"(?P<passed>✔) |(?P<failed>\d++) tests? failed$", when=r"\bava\b"),
    Tests(
        "playwright", r"(?P<tally>\d++ (?:passed|failed))(?: \([\d.]++\w++\))?$", when="playwright"
    ),
    Tests("jasmine", r"(?P<tally>\d++ specs?, \d++ failures?.*)"),
    Tests("uvu", r"Total: ++(?P<total>\d++)\nPassed: ++(?P<passed>\d++)\nSkipped:"),
    Tests("karma", r"TOTAL: (?:(?P<failed>\d++) FAILED, )?(?P<passed>\d++) SUCCESS"),
    Tests("cucumber", r"\d++ scenarios? \((?P<tally>.*)\)$"),
    # Rust and Go
    Tests(
        "cargo test",
        r"test result: \w++\. (?P<passed>\d++) passed; (?P<failed>\d++) failed",
        unless="nextest",
    ),
    Tests("nextest", r"Summary \[[ \d.]++s\] [\d/]++ tests? run: (?P<tally>.*)"),
    Tests("go test", r"DONE (?:\d++ runs, )?(?P<tally>\d++ tests?.*) in \d"),
    Tests("go test", r"--- (?:(?P<passed>PASS)|(?P<failed>FAIL)): [^\s/]++ \("),
    Tests(
        "go test",
        r'\{.*"Action":"(?:(?P<passed>pass)|(?P<failed>fail))","Package":"[^"\n]*+",'
        r'"Test":"[^"/\n]++"',
    ),
    Tests(
        "go test",
        r"ok  \t\S++\t(?P<green>[\d.]++s|\(cached\))(?!.*no tests to run)",
        unless="-bench",
    ),
    # JVM and .NET
    Tests(
        "maven",
        r"(?:\[\w++\] )?Tests run: (?P<total>\d++), (?P<tally>Failures: \d++, Errors: \d++, "
        r"Skipped: \d++)(?:, Flakes: \d++)?$",
    ),
    Tests("gradle", r"(?P<total>\d++) tests? completed(?P<tally>, .*)"),
    Tests("junit", r"OK \((?P<passed>\d++) tests?\)$"),
    Tests("junit", r"Tests run: (?P<total>\d++), ++Failures: (?P<failed>\d++)$"),
    Tests(
        "junit", r"\[ *+(?P<passed>\d++) tests successful *+\]\n\[ *+(?P<failed>\d++) tests failed"
    ),
    Tests("sbt", r"\[\w++\] Tests: succeeded (?P<passed>\d++), failed (?P<failed>\d++)"),
    Tests("dotnet", r"(?:Passed|Failed)! ++- (?P<tally>Failed: .*)"),
    Tests("dotnet", r"Test summary: (?P<tally>total: .*)"),
    Tests("dotnet", r"(?P<tally>Total tests: \d++(?:\n(?:Passed|Failed|Skipped): \d++)++)"),
    Tests("dotnet", r"total: \d++\nfailed: (?P<failed>\d++)\nsucceeded: (?P<passed>\d++)"),
    # Ruby, PHP, Elixir and Perl
    Tests("rspec", r"(?P<tally>\d++ examples?, \d++ failures?.*)"),
    Tests("minitest", r"(?P<tally>\d++ (?:runs|tests), \d++ assertions, \d++ failures.*)"),
    Tests("phpunit", r"OK \((?P<passed>\d++) tests?, \d++ assertions?\)"),
    Tests("phpunit", r"(?P<tally>Tests: \d++, Assertions: \d++.*)"),
    Tests("pest", r"Tests: ++(?P<tally>\d++ [a-z].*) \(\d++ assertions?\)"),
    Tests("bats", r"(?P<tally>\d++ tests?, \d++ failures?.*)", when="bats"),
    Tests(
        "exunit",
        r"(?P<tally>(?:\d++ (?:doctests?|propert(?:y|ies)|tests?), )++\d++ failures?.*)",
        unless="bats",
    ),
    Tests(
        "prove",
        r"Files=\d++, Tests=(?P<total>\d++),"
        r"|\S++ ++\(Wstat: .*Tests: \d++ Failed: (?P<failed>\d++)\)",
        together=True,
    ),
    # C, C++ and others
    Tests(
        "ctest",
        r"\d++% tests passed(?:, (?P<failed>\d++) tests? failed)? out of (?P<total>\d++)"
        r"|\d++ - .* \((?P<skipped>Skipped)\)$",
        together=True,
    ),
    Tests(
        "googletest",
        r"\[  (?:PASSED  \] (?P<passed>\d++)|FAILED  \] (?P<failed>\d++)) tests?[.,]",
        unless="ctest|meson",
    ),
    Tests(
        "catch2",
        r"All tests passed \(\d++ assertions? in (?P<passed>\d++) test case",
        unless="ctest",
    ),
    Tests("catch2", r"(?:\[doctest\] )?test cases: ++\d++ \|(?P<tally>.*)", unless="ctest"),
    Tests("meson", r"Ok: ++(?P<passed>\d++)\n(?:Expected Fail:.*\n)?Fail: ++(?P<failed>\d++)"),
    Tests(
        "automake", r"# PASS: ++(?P<passed>\d++)\n# SKIP:.*\n# XFAIL:.*\n# FAIL: ++(?P<failed>\d++)"
    ),
    Tests("xctest", r"Executed (?P<total>\d++) tests?, with (?P<tally>.* failures?) \(", last=True),
    Tests("dart", r"\d\d:\d\d \+(?P<passed>\d++)(?: ~\d++)?(?: -(?P<failed>\d++))?: ", last=True),
    Tests("zig", r"All (?P<passed>\d++) tests passed\.$"),
)

GENERAL = (
    Tests("junit", r"<testsuite (?P<tally>.*)>"),
    Tests(
        "tap", r"# pass ++(?P<passed>\d++)(?:\n# (?:skip|todo) .*)*(?:\n# fail ++(?P<failed>\d++))?"
    ),
    Tests("tap", r"# \{ (?P<tally>total: .*) \}", last=True),
    Tests(
        "tap",
        r"(?:(?P<passed>ok)|(?P<failed>not ok)) \d++(?!.*# *(?i:skip|todo))",
        needs=r"\n(?:1\.\.\d++$|TAP version)",
    ),
    Tests(
        "tests",
        r"(?i:(?P<tally>(?=.*(?:\b\d++ (?:\w++ )?(?:pass|succe)"
        r"|\b(?:pass|succe)\w*+ ?[:=] *+\d))"
        r"(?=.*(?:\b\d++ (?:\w++ )?fail|\bfail\w*+ ?[:=] *+\d)).*))",
        when=TESTING,
        last=True,
    ),
    Tests(
        "tests",
        r"(?i:(?P<tally>(?>.*?\b\d++ (?:tests?|specs?)\b).* \d++ fail.*))",
        when=TESTING,
        last=True,
    ),
    Tests(
        "tests",
        r"(?i:[^\d\n]*+(?P<passed>\d++)(?:/| of | out of )(?P<total>\d++) (?:\w++ )?pass)",
        when=TESTING,
        last=True,
    ),
    Tests(
        "tests",
        r"(?i:[^\w\n]*+(?:all |tests?:? )?(?P<tally>"
        r"\d++ (?:(?:tests?|checks?) )?(?:pass|fail)(?:ed|ing)|(?:passed|failed): *+\d++$))",
        when=TESTING,
    ),
    Tests(
        "tests",
        r"\[? *+(?:(?P<passed>PASS(?:ED)?)|(?P<failed>FAIL(?:ED)?)) *+[\]: ] *+\w",
        when=TESTING,
        unless="ninja|go test",
    ),
    Tests("tests", r"(?:(?P<passed>[✓✔])|(?P<failed>[✗✘✕])) \w", when=TESTING, unless="build"),
)
