PYTHON ?= python3
BIN := .venv/bin
RUNNABLE := .venv/.runnable
INSTALLED := .venv/.installed

.PHONY: demo test test-slow test-postgres test-clients lint fix docs freeze check bench bench-limits bench-learn bench-peers

demo: $(RUNNABLE) ## Watch a failure become a lesson
	$(BIN)/reflexion demo

test: $(INSTALLED) ## Run the tests; they need no key and no service
	$(BIN)/pytest -q -n auto

# Claude Code waits only 5 s for a server, and some of the other tests fill every core.
test-slow: $(INSTALLED) .cache/claude/claude ## Install from a wheel, and drive the real Claude Code
	$(BIN)/pytest -q -m "slow and not claude_code" -n auto --dist worksteal
	$(BIN)/pytest -q -m claude_code

test-postgres: $(INSTALLED) .cache/postgres/bin/postgres ## Run the tests on a throwaway PostgreSQL
	$(BIN)/pytest -q -n auto --postgres
	$(BIN)/pytest -q --postgres -m "slow and not claude_code" -n auto \
		tests/bench/test_soak.py tests/e2e/test_sharing.py tests/releases/test_upgrade.py

test-clients: $(INSTALLED) .cache/clients/bin/opencode2 ## Drive the real Codex, Gemini CLI and OpenCode
	$(BIN)/pytest -q tests/clients/real.py

lint: $(INSTALLED) ## Format, lint, types and import rules
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports

fix: $(INSTALLED) ## Repair what the linter can
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: $(INSTALLED) ## Regenerate the reference pages and the tools' definitions
	$(BIN)/python -m tests.support.reference

freeze: $(INSTALLED) .cache/postgres/bin/postgres ## Record this version's store, export and names
	$(BIN)/pytest -q --postgres tests/releases/freeze.py

check: lint test test-slow test-postgres ## Everything that CI runs

bench: $(INSTALLED) ## Time start-up, recall, import and the terminal; the first run builds large stores
	$(BIN)/python -m bench.startup
	$(BIN)/python -m bench.recall_speed
	$(BIN)/python -m bench.imports
	$(BIN)/python -m bench.terminal

bench-limits: $(INSTALLED) ## Time refusals, growth at ten times the size, and every pattern
	$(BIN)/python -m bench.limits
	$(BIN)/python -m bench.growth
	$(BIN)/python -m bench.regexes

bench-learn: $(INSTALLED) ## Compare learning from logs with the hooks; needs ../shared
	$(BIN)/python -m bench.learn

bench-peers: $(INSTALLED) ## Time recall beside two other memories
	$(BIN)/python -m bench.peers

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(RUNNABLE): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(INSTALLED): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[test,lint,bench,postgres]"
	touch $(RUNNABLE) $@

.cache/claude/claude:
	tests/claude_code/install.sh .cache/claude

.cache/clients/bin/opencode2:
	tests/clients/install.sh .cache/clients

.cache/postgres/bin/postgres:
	tests/store/postgres/install.sh .cache/postgres
