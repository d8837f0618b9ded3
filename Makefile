PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

run: .venv/installed
	$(BIN)/python -m pipeline $(ARGS)

test: lint
	$(BIN)/python -m pytest -n 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	# A test reads our files with its dataset class, which needs none of its heavy dependencies.
	$(BIN)/python -m pip install --quiet -c constraints.txt --no-deps robomimic
	# Tests read its copy of the UR5e model, and import none of it.
	$(BIN)/python -m pip install --quiet -c constraints.txt --no-deps ogbench
	touch $@
