# Each target sets up the environment that it needs. Choose another Python with: make test PYTHON=python3.13
PYTHON ?= python3
OLDEST_PYTHON ?= python3.11
# PyG's layers, which the heavy tests and the benchmarks compare with, do not run on Python 3.15.
HEAVY_PYTHON ?= python3.14
BIN := .venv/bin
HEAVY := .venv-heavy/bin
FLOORS := .venv-floors/bin
INSTALL := python -m pip install --quiet
VECTOR_PATHS := import numpy; print(*numpy.show_config("dicts")["SIMD Extensions"].get("found", []))

.PHONY: demo test test-floors test-heavy lint wheel bench clean

demo: .venv/.core
	$(BIN)/polyhop demo

test: .venv/.test
	$(BIN)/pytest -n auto -m "not heavy"

# The same tests on the oldest Python and the oldest release of each dependency, and as on an old processor: NumPy
# without its vector paths, OpenBLAS with other kernels, and Numba for a generic CPU.
test-floors: .venv-floors/.test
	NPY_DISABLE_CPU_FEATURES="$$($(FLOORS)/python -c '$(VECTOR_PATHS)')" OPENBLAS_CORETYPE=Nehalem \
	NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=$(CURDIR)/.venv-floors/cache $(FLOORS)/pytest -n auto -m "not heavy"

test-heavy: .venv-heavy/.heavy
	$(HEAVY)/pytest -m heavy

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

bench: .venv-heavy/.bench
	$(HEAVY)/python benchmarks/run.py $(ONLY)

clean:
	rm -rf .venv .venv-floors .venv-heavy dist polyhop-demo

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/$(INSTALL) "pip>=25.1"
	$(BIN)/$(INSTALL) --editable .
	touch $@

.venv/.%: .venv/.core
	$(BIN)/$(INSTALL) --group $*
	touch $@

.venv-heavy/.%: pyproject.toml
	$(HEAVY_PYTHON) -m venv .venv-heavy
	$(HEAVY)/$(INSTALL) "pip>=25.1"
	$(HEAVY)/$(INSTALL) --editable . --group $*
	touch $@

.venv-floors/.test: pyproject.toml
	$(OLDEST_PYTHON) -m venv .venv-floors
	sed -n 's/^    "\([a-z0-9-]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml > .venv-floors/floors.txt
	$(FLOORS)/$(INSTALL) "pip>=25.1"
	$(FLOORS)/$(INSTALL) --constraint .venv-floors/floors.txt --editable . --group test
	touch $@
