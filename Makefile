PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-wheel lint docs

demo: .venv/run-ready
	$(BIN)/liptrace demo

test: .venv/test-ready
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n auto

test-wheel: .venv/test-ready
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/wheel

lint: .venv/test-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/docs-ready
	$(BIN)/mkdocs build --strict

.venv/run-ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test-ready: .venv/run-ready
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@

.venv/docs-ready: .venv/run-ready
	$(BIN)/pip install --quiet --editable '.[docs]'
	touch $@
