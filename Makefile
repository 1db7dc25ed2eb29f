PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt

.PHONY: demo test lint docs benchmarks

demo: .venv/runtime
	@$(BIN)/tandem demo

test: .venv/dev
	$(BIN)/python -m pytest

# mypy wants the package laid out as it is installed, so it gets a tree of links.
lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed/tandem
	ln -s "$(CURDIR)"/tandem/* "$(CURDIR)"/batch "$(CURDIR)"/schemas "$(CURDIR)"/streaming build/typed/tandem/
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p tandem

docs: .venv/dev
	$(BIN)/python -m tests.support.generated

benchmarks: .venv/benchmarks
	$(BIN)/python -m benchmarks $(NAMES)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Tandem needs Python 3.11 or newer.")'
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml requirements.txt | $(BIN)/python
	@echo "Installing Tandem and Spark into .venv, once. This takes a few minutes."
	$(INSTALL) --editable .
	@touch $@

.venv/dev .venv/benchmarks: .venv/%: pyproject.toml requirements.txt | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	@touch $@ .venv/runtime
