# EXTRAS= leaves out torch and the tests that need it.
EXTRAS ?= networks,
PYTHON ?= python3
NEWEST_PYTHON ?= python3.15
# TESTS=tests/storage runs only those.
TESTS ?=
export MLFLOW_DISABLE_TELEMETRY := true
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: demo test test-slow test-oldest test-newest lint docs benchmark

demo: .venv/base
	.venv/bin/mlflow run . --env-manager local -P data=friedman -P register=demo

test: .venv/test
	.venv/bin/pytest -n 2 $(TESTS)

test-slow: .venv/slow
	.venv/bin/pytest -n 2 -m slow $(TESTS)

test-oldest test-newest: test-%: .venv/%/ready
	.venv/$*/bin/pytest -n 2 $(TESTS)

lint: .venv/test
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

docs: .venv/docs
	.venv/bin/mkdocs build --strict

benchmark: .venv/benchmarks/ready
	.venv/benchmarks/bin/python benchmarks/peers.py

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install -q -e .
	touch $@

# torch comes first and pinned: this is the version that the tests are run with.
.venv/test: pyproject.toml | .venv/bin/pip
	$(if $(EXTRAS),.venv/bin/pip install -q torch==2.13.0)
	.venv/bin/pip install -q -e ".[$(EXTRAS)dask,test]"
	touch $@

.venv/slow: .venv/test
.venv/slow .venv/docs: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install -q -e ".[$(@F)]"
	touch $@

# These need other versions than the rest, so each has an environment of its own.
.venv/oldest/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\(.*\)",/\1==\2/p' pyproject.toml > $(@D)/lowest.txt
	$(@D)/bin/pip install -q -e . -c $(@D)/lowest.txt "sqlalchemy<2.1" "starlette<1" \
		hypothesis pytest pytest-xdist
	touch $@

.venv/newest/ready: pyproject.toml
	$(NEWEST_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q --upgrade -e . hypothesis pytest pytest-xdist
	touch $@

.venv/benchmarks/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -e ".[benchmarks]"
	touch $@
