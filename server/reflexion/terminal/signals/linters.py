"""How linters, type checkers and format checkers state their findings."""

from reflexion.terminal.signals.formats import DEVELOPING, FILE, LINTING, PLACE, TYPE_CHECK, Lint

RUFF = r"Found (?P<count>\d++) errors?\.$|(?P<clean>All checks passed!)"
FLAKE8 = rf"{PLACE}:\d++: [A-Z]{{1,3}}\d{{3}} "
PROBLEMS = r"\S \d++ problems? \((?P<count>\d++) errors?, \d++ warn"

KNOWN = (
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

GENERAL = (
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
