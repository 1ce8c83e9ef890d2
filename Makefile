PYTHON ?= python3
BIN := .venv/bin
# Many containers set this. Without cached bytecode, each process that the tests start is seconds slower.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench chaos chaos-without-fence run install test test-postgres lint

run: install
	$(BIN)/autonomy up $(ARGS)

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Autonomy needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q autonomy_site nightshift missions journal tenants foundation
	touch $@

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

test-postgres:
	TEST_DATABASE=postgres $(MAKE) test

chaos: install
	$(BIN)/python -m tests.chaos embedded cluster $(ARGS)

chaos-without-fence: install
	$(BIN)/python -m tests.chaos.without_fence $(ARGS)

bench: install .venv/peers/installed
	$(BIN)/python -m benchmarks.turns .venv/peers/bin/python
	for name in pages startup crowd live throughput workspaces documents commands; do $(BIN)/python -m benchmarks.$$name || exit; done

.venv/peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet --requirement $<
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
