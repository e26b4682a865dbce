PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel-check benchmark

# `make demo MSLR=file` runs the depth study on a file of MSLR rows instead of the simulator.
demo: .venv/.runtime
ifdef MSLR
	$(BIN)/rcrank sweep "$(MSLR)" --preset mslr --folds 5 --trees 300 \
		--depths 0,25,50,100,200,300 --out out/mslr
else
	$(BIN)/rcrank demo --out out/demo
endif

test: .venv/.development
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel-check: .venv/.development
	bash .ci/check-wheel $(BIN)/python

benchmark: .venv/.development
	$(BIN)/python experiments/benchmarks/run.py

.venv/.runtime: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements-dev.txt --editable .
	touch $@

.venv/.development: .venv/.runtime
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@
