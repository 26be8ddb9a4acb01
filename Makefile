PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint bench

run: $(VENV)/.base
	$(BIN)/localicl predict examples/perceptron.json --fractions

test: $(VENV)/.test
	$(BIN)/pytest -n auto --dist worksteal

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

bench: $(VENV)/.test
	$(BIN)/pip install --quiet -e ".[bench]"
	for script in bayes improper curves claims scaling plane; do $(BIN)/python benchmarks/$$script.py || exit; done

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -e .
	$(BIN)/python -m compileall -q localicl backends
	touch $@

$(VENV)/.test: $(VENV)/.base
	$(BIN)/pip install --quiet --no-compile -e ".[test,d4,plot,dask]" ./examples/plugin
	touch $@
