PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := $(BIN)/python -m pytest --numprocesses auto --dist loadfile --no-loadscope-reorder

.PHONY: install demo test test-fast lint

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) .
	$(BIN)/python -m compileall -q scripts/reads2de
	touch $@

# An extra of pyproject.toml: test or lint.
$(VENV)/.installed-%: $(VENV)/.installed
	$(INSTALL) '.[$*]'
	touch $@

demo: install
	$(BIN)/reads2de demo

test: $(VENV)/.installed-test
	$(PYTEST) $(TESTS)

test-fast: $(VENV)/.installed-test
	$(PYTEST) -m 'not slow' $(TESTS)

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PATH="$(abspath $(BIN)):$$PATH" snakefmt --check Snakefile rules
	study=$$(mktemp -d) && trap 'rm -rf "$$study"' EXIT && \
	$(BIN)/python -c 'import sys, pathlib, reads2de.study.demo as demo; demo.create_demo(pathlib.Path(sys.argv[1]))' "$$study" && \
	$(BIN)/snakemake --lint --directory "$$study"
