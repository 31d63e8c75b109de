PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test test-slow lint fix docs check

demo: $(INSTALLED) ## Watch a failure become a lesson
	$(BIN)/reflexion demo

test: $(INSTALLED) ## Run the tests; they need no key and no service
	$(BIN)/pytest -q -n auto

test-slow: $(INSTALLED) .cache/claude/claude ## Install from a wheel, and drive the real Claude Code
	$(BIN)/pytest -q -n auto -m slow

lint: $(INSTALLED) ## Format, lint, types and import rules
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports

fix: $(INSTALLED) ## Repair what the linter can
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: $(INSTALLED) ## Regenerate the reference pages and the tools' snapshots
	$(BIN)/python -m tests.support.reference

check: lint test test-slow ## Everything that CI runs

$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	touch $@

.cache/claude/claude:
	tests/claude_code/install.sh .cache/claude
