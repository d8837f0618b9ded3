PYTHON ?= python3
BIN := .venv/bin

# Python compiles what it imports, once. pip would take longer over everything that it installs.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install --quiet --no-compile -c constraints.txt

.PHONY: run test pytest lint

run: .venv/installed
	$(BIN)/python -m pipeline $(ARGS)

test: lint pytest

pytest: .venv/installed-dev
	$(BIN)/python -m pytest -n 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

# Tests use robomimic's dataset class and ogbench's UR5e model, which need none of their heavy dependencies.
.venv/installed-dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) -e '.[dev]'
	$(INSTALL) --no-deps robomimic ogbench
	touch .venv/installed $@
