PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: serve test lint docs check-slow check-install check-clients check-firefox

serve: .venv/.runtime
	$(BIN)/safelabel serve $(ARGS)

# One more than two cores, since many tests wait for other processes.
test: .venv/.dev
	$(BIN)/pytest --numprocesses=3 --dist=worksteal --durations=20 $(ARGS)

check-slow: .venv/.dev
	$(BIN)/pytest -m slow --no-skips --numprocesses=3 --dist=worksteal

check-install: .venv/.dev
	$(BIN)/pytest -m install tests/e2e/test_install.py

check-clients: .venv/.dev
	$(BIN)/pytest -m clients --no-skips tests/clients

# The pinned Playwright sends a command that Firefox ESR does not know yet.
check-firefox: .venv/.dev
	$(BIN)/python -m pip install --quiet --upgrade --target .venv/firefox playwright==1.62.0
	PYTHONPATH=.venv/firefox $(BIN)/pytest --firefox --no-skips tests/page/test_main_path.py

docs: .venv/.runtime
	$(BIN)/python docs/generate.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "safelabel needs Python 3.11 or later. Name one with PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing safelabel into .venv"
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing safelabel and its development tools into .venv"
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.runtime
