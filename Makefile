# Every target sets up what it needs. Choose the interpreter with `make PYTHON=python3.13 ...`.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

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

$(INSTALLED): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[dev]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "Bayplan needs Python 3.11 or newer, and $(PYTHON) is older or missing; try make PYTHON=python3.11" >&2; \
		exit 1; }
	$(PYTHON) -m venv .venv
