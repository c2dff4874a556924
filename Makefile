# Each target sets up what it needs in .venv. Choose another Python with: make test PYTHON=python3.13
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet

.PHONY: demo test test-all lint wheel bench clean

demo: .venv/.core
	$(BIN)/polyhop demo

test: .venv/.test
	$(BIN)/pytest -m "not heavy"

test-all: .venv/.heavy
	$(BIN)/pytest

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Build a wheel, install it in an empty environment, and run the demo there, outside the checkout.
wheel: .venv/.core
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && $(PYTHON) -m venv "$$scratch" \
	&& "$$scratch/bin/python" -m pip install --quiet dist/polyhop-*.whl && cd "$$scratch" && bin/polyhop demo \
	&& bin/polyhop diagnose polyhop-demo/calls.csv --nodes polyhop-demo/accounts.csv --label segment --report r.html

bench: .venv/.bench
	$(BIN)/python benchmarks/run.py $(ONLY)

clean:
	rm -rf .venv dist polyhop-demo

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) "pip>=25.1"
	$(INSTALL) --editable .
	touch $@

.venv/.%: .venv/.core
	$(INSTALL) --group $*
	touch $@
