"""Pieces that the tables of tools share."""

NUMBER = r"\d++(?:,\d{3})*+(?:\.\d++)?"
FILE = r"(?:[A-Za-z]:)?[^\s:]+"
PLACE = rf"{FILE}\.[A-Za-z]\w*+:\d++"

# What a command is about. "latest" and "contest" are not about tests.
TESTING = (
    r"(?i:(?<!la|on|ro|at|as)test|(?:\b|_|r)specs?\b|\.t\b|^(?:make|npm t)$"
    r"|\b(?:check|verify|ci|e2e|tap|tape|ava|mocha|qunit|bats|tox|nox|prove)\b)"
)
LINTING = (
    r"(?i:lint|flake|style|type-?check|staticcheck|tidy|spell|vulture|cppcheck|pre-commit"
    r"|\b(?:vet|check|analy[sz]e|ruff)\b)"
)
BUILDING = (
    r"(?i:build|compil|bundle|^(?:\S*(?:cc|\+\+|make)|clang\S*|ninja|zig|go|ghc|gfortran"
    r"|(?:java|kotlin|rust|scala|swift|ts)c)(?: |$))"
)
MEASURING = r"(?i:bench|perf(?!orm\b)|profil|timeit|timing|speed|load-?test)"
TASK = r"^(?:make|just|task|rake|npm|pnpm|yarn|bun|docker|\S*sh)\b"
# A line such as "Found 3 errors." could come from any script, so it needs one of these behind it.
DEVELOPING = f"{TESTING}|{LINTING}|{BUILDING}|{TASK}|cov"

CLIPPY = "clippy"
TYPE_CHECK = r"(?i)--noEmit|type-?check|check[-:]types|\blint\b"
