# Each target sets up what it needs in .venv. Only Python 3.11 or later, git and make are assumed.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# uv installs in seconds what takes pip minutes. Where it cannot, pip does the same work.
INSTALL = $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable $(1) \
	|| $(BIN)/python -m pip install --quiet --editable $(1)

.PHONY: demo test lint format generated clean

demo: $(VENV)/.local
	$(BIN)/registry demo

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

generated: $(VENV)/.dev
	$(BIN)/registry schema --into schemas
	$(BIN)/python -m tests.support.reference > docs/commands.md

clean:
	rm -rf $(VENV) .tools build dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo "registry needs Python 3.11 or later. Try: make PYTHON=python3.12"; exit 2; }
	$(PYTHON) -m venv $(VENV)
	-$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(VENV)/.local $(VENV)/.dev: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(call INSTALL,'.[$*]')
	@touch $@
