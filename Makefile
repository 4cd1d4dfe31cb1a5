# Every target sets up its own environment in .venv, so Python and make are all that is needed.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install test test-slow lint verify figures benchmark

demo: install
	$(BIN)/plb figures tapered --out results

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m "not slow"

test-slow: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

verify: install
	$(BIN)/plb verify

figures: install
	$(BIN)/plb figures --out figures
	$(BIN)/python docs/redraw.py

benchmark: install
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks.verdicts
	$(BIN)/python -m benchmarks.rates
	$(BIN)/python -m benchmarks.refute
	$(BIN)/python -m benchmarks
