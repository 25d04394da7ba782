# Needs only Python 3.12 or later, git, make and a C compiler.
REPO ?= .
PYTHON ?= $(shell for each in python3 python3.12 python3.13 python3.14; do \
	$$each -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$each && break; done)
BIN := .venv/bin

.PHONY: setup run test lint bench pin

setup: .venv/ready

.venv/ready: pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Engram needs Python 3.12 or later: install it, or name it with PYTHON=..."; exit 1; }
	$(PYTHON) -m venv .venv
	@echo "Installing. Where no wheel fits this system, the graph engine is compiled once, which takes a few minutes."
	MAKEFLAGS=-j$$(getconf _NPROCESSORS_ONLN) \
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	@touch $@

run: setup
	@scripts/run "$(REPO)"

test: setup
	$(BIN)/python -m pytest -n auto $(TESTS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks $(BENCH)

# Records the versions now in .venv, after a dependency was added or upgraded there.
pin:
	$(BIN)/python -m pip list --format=freeze --exclude-editable --exclude pip > constraints.txt
