# Needs only Python 3.11 or later. To choose one: make PYTHON=python3.12 demo
PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 2

RUN = $(VENV)/bin/python -m
INSTALL = $(RUN) pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: help install demo test test-slow lint format constraints

help:
	@echo "make demo         train a model, serve it and walk a patient through (PORT=N to choose)"
	@echo "make install      install the workup command into $(VENV)"
	@echo "make test         run the quick tests"
	@echo "make test-slow    run the rest: long training, PostgreSQL, a browser, real servers"
	@echo "make lint         check style, types and import layers (needs npm)"
	@echo "make format       fix what the style check can"
	@echo "make constraints  pin the newest dependencies (needs uv)"

install: $(VENV)/.installed

demo: $(VENV)/.installed
	$(RUN) workup_cli demo $(if $(PORT),--port $(PORT))

test: $(VENV)/.installed-dev
	$(RUN) pytest --numprocesses $(WORKERS) --dist loadfile -m "not slow"

test-slow: $(VENV)/.installed-dev
	$(RUN) pytest --numprocesses $(WORKERS) --dist loadfile -m slow

lint: $(VENV)/.installed-dev node_modules/.package-lock.json
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(VENV)/bin/lint-imports
	PATH="$(abspath $(VENV))/bin:$$PATH" npm run --silent check

format: $(VENV)/.installed-dev node_modules/.package-lock.json
	$(RUN) ruff format .
	$(RUN) ruff check --fix .
	npm run --silent format

constraints:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --upgrade \
		--quiet --no-header --no-annotate --output-file constraints.txt

node_modules/.package-lock.json: package-lock.json
	npm ci --silent --no-audit --no-fund

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "workup needs Python 3.11 or later. Name one: make PYTHON=python3.11 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(VENV)/bin/pip
	@echo "Installing into $(VENV). The first time takes a minute or two."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(VENV)/bin/pip
	@echo "Installing into $(VENV), with the test tools. The first time takes a few minutes."
	$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.installed
