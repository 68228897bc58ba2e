# uv finds a new enough Python by itself, unless one is named.
PYTHON_FOR_UV := $(or $(PYTHON),>=3.11)
PYTHON ?= python3
BIN := .venv/bin
UV := $(shell command -v uv 2>/dev/null)
INSTALL := $(if $(UV),$(UV) pip install -q --python $(BIN)/python,$(BIN)/python -m pip install -q) -c constraints.txt
# The first chat should not wait for litellm to be compiled. The tests import only a third of what is installed.
COMPILED := $(if $(UV),--compile-bytecode)

# Without bytecode, importing litellm takes three times as long at every start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run install test test-live test-newest check bench

run: install .venv/.tried-embedded
	@$(BIN)/ctxchat $(ARGS)

install: .venv/.installed

test: .venv/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

test-live: .venv/.installed-dev .venv/.tried-embedded
	$(BIN)/pytest -m live $(ARGS)

# Nothing is pinned here, so this gets what a user's `pip install` would get today.
test-newest:
	$(PYTHON) -m venv .cache/newest
	.cache/newest/bin/pip install -q --upgrade litellm -e '.[dev]'
	.cache/newest/bin/pip list | grep -i '^litellm '
	.cache/newest/bin/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

check: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
ifdef UV
	$(UV) venv -q --seed --python '$(PYTHON_FOR_UV)' .venv
else
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ctxchat needs Python 3.11 or newer. Name one: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
endif

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing ctxchat into .venv"
	@$(INSTALL) $(COMPILED) -e .
	@touch $@

# Never built from source, and never a reason not to start.
.venv/.tried-embedded: .venv/.installed
	@echo "Installing the embedded model's runtime"
	@$(INSTALL) $(COMPILED) --only-binary mistralrs -e '.[embedded]' || echo "Going on without it. To try again, delete $@"
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing ctxchat and its development tools into .venv"
	@$(INSTALL) -e '.[dev]'
	@touch $@ .venv/.installed
