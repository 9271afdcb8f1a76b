# EXTRAS= leaves out torch and the tests that need it.
EXTRAS ?= networks,
PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: demo test test-slow lint benchmark

demo: .venv/base
	.venv/bin/mlflow run . --env-manager local -P data=friedman -P trials=5 -P register=demo

test: .venv/test
	.venv/bin/pytest -n 2

test-slow: .venv/slow
	.venv/bin/pytest -n 2 -m slow

lint: .venv/test
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

benchmark: .venv/benchmarks
	.venv/bin/python benchmarks/peers.py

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
.venv/slow .venv/benchmarks: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install -q -e ".[$(@F)]"
	touch $@
