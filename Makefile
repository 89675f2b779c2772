PORT ?= 8000
BIN := .venv/bin
# uv finds or fetches the Python in .python-version. Where uv is missing, pip puts it in .uv.
UV := $(or $(shell uv --version >/dev/null 2>&1 && command -v uv),.uv/bin/uv)

.PHONY: demo test quick lint docs

demo: .venv/.core
	$(BIN)/textkin serve data/faq.jsonl --port $(PORT)

test: lint
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

quick: .venv/.dev
	$(BIN)/pytest -m "not (browser or nginx or ray or milvus or large_model or slow)"

# The tests start hundreds of processes, and where Python may not write bytecode each would compile again.
lint: .venv/.dev
	$(BIN)/python -m compileall -q textkin
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/python docs/write_api.py

# From another folder, because here pyenv would insist on a version that it may not have.
.uv/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.uv"
	.uv/bin/pip install -q uv

.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv -q --clear --seed --no-project .venv

.venv/.core: pyproject.toml .venv/pyvenv.cfg | $(UV)
	@echo "Installing textkin into .venv, which takes a minute."
	$(UV) pip install -q --python .venv --compile-bytecode -e .
	touch $@

.venv/.dev: pyproject.toml .venv/pyvenv.cfg | $(UV)
	$(UV) pip install --python .venv --compile-bytecode -e ".[torch,documents,langchain,mcp,cluster,dev]"
	touch $@ .venv/.core
