PYTHON ?= python3
BIN := .venv/bin

.PHONY: test test-slow lint

test: .venv/dev.stamp
	$(BIN)/pytest -q

test-slow: .venv/dev.stamp
	$(BIN)/pytest -q -m slow

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the package and the dependency group that the stamp names.
.venv/%.stamp: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q "pip>=25.1"
	$(BIN)/python -m pip install -q -e . --group $*
	touch $@
