"""How test runners, linters, type checkers, compilers and build tools state their results.

A tool's summary comes before its line-by-line format.
"""

from reflexion.terminal.signals import measures
from reflexion.terminal.signals.formats import (
    BUILDING,
    DEVELOPING,
    FILE,
    LINTING,
    PLACE,
    TESTING,
    TYPE_CHECK,
    Build,
    Lint,
    Tests,
)

COUNTED = r"\d++ [a-z]++(?: [a-z]++)?"

KNOWN_RUNNERS = (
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
        r"|\S++ ++\(Wstat: (?P<errors>[1-9]\d*+ .*Tests: \d++ Failed: 0)\)"  # The file died.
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

GENERAL_RUNNERS = (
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


RUFF = r"Found (?P<count>\d++) errors?\.$|(?P<clean>All checks passed!)"
FLAKE8 = rf"{PLACE}:\d++: [A-Z]{{1,3}}\d{{3}} "
PROBLEMS = r"\S \d++ problems? \((?P<count>\d++) errors?, \d++ warn"

KNOWN_LINTERS = (
    # Python
    Lint("ruff", r"Found \d++ errors? \(\d++ fixed, (?P<count>\d++) remaining\)"),
    Lint("ruff", RUFF, when="ruff"),
    Lint("ruff", RUFF, when=DEVELOPING, unless=r"biome|deno|\bty\b"),
    Lint("ruff", r'"code": "[A-Z]++\d++",|[A-Z]++\d++ .*\n--> ', when="ruff"),
    Lint("mypy", r"Found (?P<count>\d++) errors? in \d++ files? \((?:checked|errors prevented)"),
    Lint("mypy", r"(?P<clean>Success: no issues found) in \d"),
    Lint("mypy", rf"{FILE}\.pyi?:[\d:]++ error: "),
    Lint("pyright", r"(?P<count>\d++) errors?, \d++ warnings?, \d++ (?:information|note)"),
    Lint("ty", r"Found (?P<count>\d++) diagnostics?$|(?P<clean>All checks passed)", when=r"\bty\b"),
    Lint("pylint", rf'{PLACE}:\d++: [CRWEF]\d{{4}}: |"message-?[iI]d": "[CRWEF]\d{{4}}"'),
    Lint("pylint", r"(?P<clean>Your code has been rated at 10)"),
    Lint("flake8", FLAKE8, when="flake8"),
    Lint("bandit", r">> Issue: \[|(?P<clean>No issues identified\.)", when=f"bandit|{DEVELOPING}"),
    Lint("formatter", r"(?P<count>\d++) files? would be reformatted"),
    Lint("formatter", r"(?P<clean>\d++ files? (?:would be left unchanged|already formatted))"),
    Lint("isort", r"ERROR: .* Imports are incorrectly sorted"),
    # JavaScript
    Lint("stylelint", PROBLEMS, when="stylelint"),
    Lint("eslint", PROBLEMS, unless="stylelint"),
    Lint("eslint", r'"errorCount":(?P<count>\d++)', when="lint"),
    Lint("tsc", r"Found (?P<count>\d++) errors? in (?:\d++ files\.|the |\S++$)", when=TYPE_CHECK),
    Lint("tsc", r"(?:\S.*(?:\):| -) )?error TS\d++: ", when=TYPE_CHECK),
    Lint("biome", r"Found (?P<count>\d++) errors?\.$", when="biome"),
    Lint("biome", r"(?P<clean>Checked \d++ files? in )", when="biome"),
    Lint("oxlint", r"Found \d++ warnings? and (?P<count>\d++) errors?"),
    Lint("deno", r"(?:error: )?Found (?P<count>\d++) (?:problem|error|not formatted)", when="deno"),
    Lint("prettier", r"\[warn\] Code style issues found in (?:(?P<count>\d++) files|the above)"),
    Lint("prettier", r"(?P<clean>All matched files use Prettier code style)"),
    # Rust and Go
    Lint("clippy", r"error(?:\[E\d++\])?: .*\n--> ", when="clippy"),
    Lint("clippy", r"error: could not compile .* due to (?P<count>\d++) previous", when="clippy"),
    Lint("clippy", r"(?P<clean>Finished) .*target\(s\)", when="clippy"),
    Lint("rustfmt", r"Diff in \S+(?::| at line )\d++:$"),
    Lint("golangci-lint", r"(?P<count>\d++) issues?[:.]$", when="lint"),
    Lint("go vet", rf"(?:vet: )?{FILE}\.go:\d++:\d++: ", when=r"\bgo vet\b"),
    # Others
    Lint("shellcheck", r"\^[-^]*+ SC\d++"),
    Lint("shellcheck", rf"{FILE}:\d++:\d++: \w++: .*\[SC\d++\]$"),
    Lint(
        "rubocop",
        r"\d++ files? inspected, (?:(?P<count>\d++)|(?P<clean>no)) offenses? detected"
        r"(?:, (?P<fixed>\d++) offenses? corrected)?",
    ),
    Lint("phpstan", r"\[ERROR\] Found (?P<count>\d++) errors?|(?P<clean>\[OK\] No errors)"),
    Lint("phpcs", r"FOUND (?P<count>\d++) ERRORS? "),
    Lint("checkstyle", r"(?:\[\w++\] )?.*You have (?P<count>\d++) Checkstyle violation"),
)

# `make check` and `cargo check` compile, so a diagnostic from them is the build's.
COMPILES = r"\b(?:make|gradlew?|cargo) (?:.{0,200} )?check\b"

GENERAL_LINTERS = (
    Lint("flake8", FLAKE8, unless="ruff"),
    Lint(
        "lint",
        r"(?i:(?:found )?(?P<count>\d++) (?:error|problem|issue|violation)s?(?: found)?\.?$)",
        when=LINTING,
        unless=f"{COMPILES}|build|javac",
    ),
    Lint(
        "lint",
        rf"{PLACE}(?::\d++)?+[: ](?! *+note:)|\d++:\d++  +(?:error|warning) |::error .*file=",
        when=LINTING,
        unless=f"{COMPILES}|pytest|go test",
    ),
)

# From a command that failed for no other stated reason, whatever it is called.
DIAGNOSTICS = Lint("lint", rf"{PLACE}:\d++: (?!note:)")


C_SOURCE = rf"{FILE}\.(?:[chmsS]|cc|cpp|cxx|hpp|mm|cu|f90|swift)"
ANALYSERS = "tidy|cppcheck|lint|mypy"

KNOWN_BUILDS = (
    Build("cargo", r"error: (?:could not compile `|failed to run custom build)", unless="clippy"),
    Build("cargo", r"(?P<ok>Finished) .*target\(s\) in "),
    Build("rustc", r"error: aborting due to "),
    Build("go", r"FAIL\t\S++ \[(?:build|setup) failed\]"),
    Build("go", rf"{FILE}\.go:\d++:\d++: ", when=r"\bgo (?:build|install|run)", unless="vet|lint"),
    Build("cc", rf"{C_SOURCE}:\d++:(?:\d++:)? (?:fatal )?error: ", unless=ANALYSERS),
    Build("cc", r"(?:collect2|cc1\w*+|[\w+-]*(?:gcc|g\+\+|clang)[\d+-]*+|cc): (?:fatal )?error: "),
    Build("cmake", r"-- Configuring incomplete, errors occurred|CMake Error"),
    Build("cmake", r"(?:\[100%\] )?(?P<ok>Built target) "),
    Build("ninja", r"ninja: (?:build stopped|error:)"),
    Build("ninja", r"(?P<ok>ninja: no work to do|\[(?P<steps>\d++)/(?P=steps)\] Linking )"),
    Build("meson", r"\S*meson\.build:\d++:\d++: ERROR"),
    Build("javac", rf"{FILE}\.java:\d++: error: "),
    Build("maven", r"\[[A-Z]++\] (?:BUILD (?:(?P<ok>SUCCESS)|FAILURE)|COMPILATION ERROR)"),
    Build(
        "gradle",
        r"BUILD (?:(?P<ok>SUCCESSFUL)|FAILED)(?: in |$)",
        when=rf"gradle|ant\b|{DEVELOPING}",
    ),
    Build(
        "dotnet",
        r"Build (?:(?P<ok>succeeded)|FAILED|failed)(?:\.$| with \d| in [\d.]++s)",
        when=f"dotnet|{DEVELOPING}",
    ),
    Build("dotnet", r"\S.*: error (?:CS|FS|BC|MSB|NU|NETSDK)\d++: "),
    Build("tsc", r"(?:\S.*(?:\):| -) )?error TS\d++: ", unless=TYPE_CHECK),
    Build("vite", r"[✗x] Build failed|error during build:|✓ (?P<ok>built) in "),
    Build("esbuild", r"[✘X] \[ERROR\] |⚡ (?P<ok>Done) in "),
    Build("webpack", r"webpack .*compiled (?:(?P<ok>successfully|with \d++ warn)|with \d++ error)"),
    Build("rollup", r"\[!\] .*Error|(?P<ok>created) .* in [\d.]++m?s$", when="rollup|build"),
    Build(
        "next",
        r"(?:✓ )?(?P<ok>Compiled (?:successfully|with warnings))|Failed to compile\.?$",
        when=DEVELOPING,
    ),
    Build("build", r"(?P<ok>Successfully built) \S+\.(?:whl|tar\.gz)|ERROR Backend subprocess"),
    Build("mix", r"== Compilation error|(?P<ok>Generated) \w++ app$"),
    Build("swift", r"(?P<ok>Build complete!) \("),
    Build("xcodebuild", r"\*\* BUILD (?:(?P<ok>SUCCEEDED)|FAILED) \*\*"),
    Build("docker", r"ERROR: failed to (?:build|solve)|(?P<ok>#\d++ writing image )"),
)

GENERAL_BUILDS = (
    Build(
        "build",
        rf"{PLACE}(?::\d++)?:? (?i:(?:fatal )?error)\b",
        when=BUILDING,
        unless=f"{ANALYSERS}|clippy|check",
    ),
    Build(
        "build",
        r"(?i:[^\w\n]*+(?:error:? )?(?:build|compilation) (?:failed|(?P<ok>succe|complete)))",
        when=BUILDING,
    ),
)

# make says only that a step failed, so this counts where no test or linter owns the failure.
MAKE_STOPPED = Build(
    "make",
    r"g?make(?:\[\d++\])?: \*\*\* (?!\[.*: (?:tests?|check|lint|coverage|run)\])",
    unless=r"^g?make (?:.* )?(?:test|check|lint|cov|run)",
)


# Each family has the formats of known tools, then general ones for when none of those matched.
FAMILIES = (
    (KNOWN_RUNNERS, GENERAL_RUNNERS),
    (KNOWN_LINTERS, GENERAL_LINTERS),
    (KNOWN_BUILDS, GENERAL_BUILDS),
    (measures.KNOWN_COVERAGE, measures.GENERAL_COVERAGE),
    (measures.KNOWN_METRICS, measures.GENERAL_METRICS),
)
