PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-solr test-text test-3.15 lint docs wheel-check benchmark

# `make demo MSLR=file` runs the depth study on a file of MSLR rows instead of the simulator.
demo: $(VENV)/.runtime
ifdef MSLR
	$(BIN)/rcrank sweep "$(MSLR)" --preset mslr --folds 5 --trees 300 \
		--depths 0,25,50,100,200,300 --out out/mslr
else
	$(BIN)/rcrank demo --out out/demo
endif

test: $(VENV)/.development
	$(BIN)/pytest -q -n auto --maxprocesses 4

test-solr: $(VENV)/.development
	bash .ci/with-solr $(BIN)/pytest -q tests/model/test_solr_server.py

# Installs PyTorch, and downloads all-MiniLM-L6-v2.
test-text: $(VENV)/.development
	$(BIN)/pip install --quiet --requirement requirements-text.txt --constraint requirements-dev.txt
	$(BIN)/pytest -q -m text

test-3.15:
	$(MAKE) test PYTHON=python3.15 VENV=.venv-3.15

docs: $(VENV)/.development
	$(BIN)/pdoc --docformat numpy --no-show-source --output-directory out/reference \
		rcrank rcrank.data.marketplace theory

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: $(VENV)/.development
	bash .ci/check-wheel $(BIN)/python

benchmark: $(VENV)/.development
	$(BIN)/python experiments/benchmarks/run.py

$(VENV)/.runtime: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint requirements-dev.txt --editable .
	touch $@

$(VENV)/.development: $(VENV)/.runtime
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@
