# Every target sets up what it needs. Choose the interpreter with `make PYTHON=/path/to/python ...`.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
INTERPRETER := $(BIN)/python$(PYTHON_VERSION)
INSTALLED := .venv/.installed-$(PYTHON_VERSION)

# The tests start hundreds of processes, each of which would compile Bayplan again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench

demo: $(INSTALLED)
	$(BIN)/bayplan demo

test: $(INSTALLED)
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.side_by_side $(ARGS)

$(INSTALLED): pyproject.toml | $(INTERPRETER)
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[dev]'
	@touch $@

$(INTERPRETER):
	@$(PYTHON) -V 2>/dev/null | grep -qF "Python $(PYTHON_VERSION)." || { \
		echo "Bayplan needs Python $(PYTHON_VERSION), and $(PYTHON) is another version or missing; name one with make PYTHON=..." >&2; \
		exit 1; }
	$(PYTHON) -m venv --clear .venv
