PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
# The release that the tests are run against; the product accepts a range.
TORCH ?= torch==2.13.0

.PHONY: demo test lint

demo: .venv/.core
	$(BIN)/textkin serve data/faq.jsonl --port $(PORT)

# The tests start hundreds of processes, and where Python may not write bytecode each would compile again.
test: lint
	$(BIN)/python -m compileall -q textkin
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/pip
	@echo "Installing textkin into .venv, which takes a minute."
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install "$(TORCH)" -e ".[torch,documents,langchain,cluster,dev]"
	touch $@ .venv/.core
