"""How linters, type checkers and format checkers state their findings."""

from reflexion.terminal.signals.formats import PLACE, Lint

LINTING = (
    r"(?i)lint|\bvet\b|flake|style|type-?check|static|tidy|analy[sz]e|spell|vulture|cppcheck"
    r"|\bcheck\b|pre-commit"
)
CLIPPY = "clippy"
TYPE_CHECK = r"(?i)--noEmit|type-?check|check[-:]types|\blint\b"
OTHER_THAN_RUFF = r"biome|\bty\b|deno|tsc"

KNOWN = (
    # Python
    Lint("ruff", r"Found \d++ errors? \(\d++ fixed, (?P<count>\d++) remaining\)"),
    Lint(
        "ruff",
        r"Found (?P<count>\d++) errors?\.$|(?P<clean>All checks passed!)",
        unless=rf"^(?![\s\S]*ruff)[\s\S]*(?:{OTHER_THAN_RUFF})",
    ),
    Lint("mypy", r"Found (?P<count>\d++) errors? in \d++ files? \((?:checked|errors prevented)"),
    Lint("mypy", r"(?P<clean>Success: no issues found)"),
    Lint("mypy", r"[^\s:]+\.pyi?:[\d:]++ error: "),
    Lint("pyright", r"(?P<count>\d++) errors?, \d++ warnings?, \d++ (?:information|note)"),
    Lint(
        "ty", r"Found (?P<count>\d++) diagnostics?$|(?P<clean>All checks passed!)", when=r"\bty\b"
    ),
    Lint("pylint", rf"{PLACE}:\d++: [CRWEF]\d{{4}}: "),
    Lint("pylint", r"(?P<clean>Your code has been rated at 10)"),
    Lint(
        "flake8",
        rf"{PLACE}:\d++: [A-Z]{{1,3}}\d{{3}} ",
        unless=r"^(?![\s\S]*flake8)[\s\S]*ruff",
        needs=r"\A(?![\s\S]*\nFound \d++ errors?(?:\.| \(\d))",
    ),
    Lint("bandit", r">> Issue: \[|(?P<clean>No issues identified\.)"),
    Lint("formatter", r"(?P<count>\d++) files? would be reformatted"),
    Lint("formatter", r"(?P<clean>\d++ files? (?:would be left unchanged|already formatted))"),
    Lint("isort", r"ERROR: .* Imports are incorrectly sorted"),
    # JavaScript
    Lint("stylelint", r"\S \d++ problems? \((?P<count>\d++) errors?, \d++ warn", when="stylelint"),
    Lint("eslint", r"\S \d++ problems? \((?P<count>\d++) errors?, \d++ warn", unless="stylelint"),
    Lint(
        "tsc",
        r"Found (?P<count>\d++) errors?(?: in (?:\d++ files\.|the same|\S++$))",
        when=TYPE_CHECK,
    ),
    Lint("tsc", r"(?:\S.*(?:\):| -) )?error TS\d++: ", when=TYPE_CHECK),
    Lint("biome", r"Found (?P<count>\d++) errors?\.$", when="biome"),
    Lint("biome", r"(?P<clean>Checked \d++ files? in )", when="biome"),
    Lint("oxlint", r"Found \d++ warnings? and (?P<count>\d++) errors?"),
    Lint("deno", r"(?:error: )?Found (?P<count>\d++) (?:problem|error|not formatted)", when="deno"),
    Lint("prettier", r"\[warn\] Code style issues found in (?:(?P<count>\d++) files|the above)"),
    Lint("prettier", r"(?P<clean>All matched files use Prettier code style)"),
    # Rust and Go
    Lint("clippy", r"error(?:\[E\d++\])?: .*\n--> ", when=CLIPPY),
    Lint("clippy", r"error: could not compile .* due to (?P<count>\d++) previous", when=CLIPPY),
    Lint("clippy", r"(?P<clean>Finished) .*target\(s\)", when=CLIPPY),
    Lint("rustfmt", r"Diff in \S+(?::| at line )\d++:$"),
    Lint("golangci-lint", r"(?P<count>\d++) issues?[:.]$", when="lint"),
    Lint("go vet", r"(?:vet: )?[^\s:]+\.go:\d++:\d++: ", when=r"\bgo vet\b"),
    # Others
    Lint("shellcheck", r"\^[-^]*+ SC\d++", unless="hadolint"),
    Lint("shellcheck", rf"{PLACE}:\d++: \w++: .*\[SC\d++\]$"),
    Lint(
        "rubocop",
        r"\d++ files? inspected, (?:(?P<count>\d++)|(?P<clean>no)) offenses? detected(?:, (?P<fixed>\d++) offenses? corrected)?",
    ),
    Lint("phpstan", r"\[ERROR\] Found (?P<count>\d++) errors?|(?P<clean>\[OK\] No errors)"),
    Lint("phpcs", r"FOUND (?P<count>\d++) ERRORS? "),
    Lint(
        "checkstyle",
        r"(?:\[\w++\] )?(?:You have|Checkstyle ends with) (?P<count>\d++) (?:Checkstyle|errors)",
    ),
)

GENERAL = (
    Lint(
        "lint",
        r"(?i:(?:found )?(?P<count>\d++) (?:errors?|problems?|issues?|violations?)(?: found)?\.?$)",
        when=LINTING,
        unless="cargo|build",
    ),
    Lint(
        "lint",
        rf"(?:{PLACE}[: ]|\d++:\d++  +(?:error|warning) )(?!\d*+:? *+note:)",
        when=LINTING,
        unless=r"cargo|test|(?:make|gradlew?) check",
    ),
)
