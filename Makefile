PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet

.PHONY: run kernels test lint bench

run: $(VENV)/.base
	$(BIN)/localicl predict examples/perceptron.json --fractions
	@$(MAKE) --no-print-directory kernels

kernels: $(VENV)/.base
	@echo "Compiling any kernels that are not stored yet, so that no later job has to."
	$(BIN)/python -c "import localicl; localicl.warm_up()"

test: $(VENV)/.test kernels
	$(BIN)/pytest -n auto --dist worksteal

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

# The other scripts take a folder of public files, or an outside program.
BENCHMARKS := banded bayes campaigns claims curves enumeration estimates first_run improper plane plans reading scaling tasks

bench: $(VENV)/.test
	$(PIP) -e ".[bench]"
	for script in $(BENCHMARKS); do $(BIN)/python benchmarks/$$script.py || exit; done

# The first install fails only where Ganak or ApproxMC has no wheel.
$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) --only-binary pyapproxmc -e ".[ganak]" || { echo "Installing without Ganak."; $(PIP) -e .; }
	$(BIN)/python -m compileall -q localicl backends
	touch $@

$(VENV)/.test: $(VENV)/.base
	$(PIP) --no-compile -e ".[test,d4,plot,dask]" ./examples/plugin
	touch $@
