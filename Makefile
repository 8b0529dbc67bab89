PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/core
	$(BIN)/periop demo --overwrite

# The tests run two at a time, so each keeps to one core's worth of library threads.
test: .venv/dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e .
	touch $@

.venv/dev: pyproject.toml constraints-dev.txt | $(BIN)/python
	$(BIN)/pip install -c constraints-dev.txt -e ".[dev]"
	touch $@
