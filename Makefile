PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-solr test-text test-lowest lint docs wheel-check benchmark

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

test-solr: .venv/.development
	bash .ci/with-solr $(BIN)/pytest -q tests/model/test_solr_server.py

# Installs PyTorch, and downloads all-MiniLM-L6-v2.
test-text: .venv/.development
	$(BIN)/pip install --quiet --requirement requirements-text.txt --constraint requirements-dev.txt
	$(BIN)/pytest -q -m text

test-lowest: .venv/.development
	bash .ci/test-lowest $(BIN)/python

docs: .venv/.development
	$(BIN)/pdoc --docformat numpy --no-show-source --output-directory out/reference \
		rcrank rcrank.data.marketplace theory

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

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
