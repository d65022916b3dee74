# `make sweep` and `make test` work on a fresh clone: each first builds .venv if it is missing or out of date.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin

.PHONY: sweep ui test test-slow wheel weights lint

sweep: .venv/installed-run
	$(BIN)/python sweeps/perturbation_grid.py $(ARGS)

ui: .venv/installed-run
	$(BIN)/wdc ui

test: .venv/installed-test
	$(BIN)/pytest $(ARGS)

wheel: .venv/installed-dev
	rm -rf build dist
	$(BIN)/python -m build --wheel --outdir dist . >/dev/null

# The tests reach no outside address, so the pretrained weights that they use are fetched first.
weights: .venv/installed-dev
	$(BIN)/python -m tests.models.pretrained

test-slow: wheel weights
	$(BIN)/pytest -m slow $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python$(VERSION):
	$(PYTHON) -m venv --clear .venv

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python$(VERSION)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.$(if $(filter run,$*),,[$*])'
	touch $@
