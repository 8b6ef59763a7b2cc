PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# uv installs several times faster than pip, where it is present.
INSTALL ?= $(if $(shell command -v uv),uv pip install --python $(BIN)/python,$(BIN)/pip install) --quiet

.PHONY: demo test lint schemas

demo: $(VENV)/installed
	$(BIN)/safari investigate examples/run.jsonl

test: $(VENV)/installed-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 8

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

schemas: $(VENV)/installed
	$(BIN)/python docs/schemas/generate.py

$(VENV)/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(INSTALL) --editable ".[$*]"
	touch $@
