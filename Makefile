PYTHON ?= python3
BIN := .venv/bin

.PHONY: chaos chaos-without-fence run install test test-postgres lint

run: install
	$(BIN)/autonomy up $(ARGS)

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Autonomy needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

test-postgres:
	TEST_DATABASE=postgres $(MAKE) test

chaos: install
	$(BIN)/python -m tests.chaos embedded cluster $(ARGS)

chaos-without-fence: install
	$(BIN)/python -m tests.chaos.without_fence $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
