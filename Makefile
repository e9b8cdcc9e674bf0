PYTHON ?= python3
BIN ?= .venv/bin
TOOLS := $(if $(filter .venv/bin,$(BIN)),.venv/ready)
COMMA := ,

.PHONY: demo test lint docs clean

demo: .venv-demo/ready
	.venv-demo/bin/python examples/demo.py

test: $(TOOLS)
	PATH="$(abspath $(BIN)):$$PATH" pytest -q -n auto --dist loadfile $(TESTS)

lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(TOOLS)
	$(BIN)/mkdocs build

# uv is here only because it installs several times faster than pip.
define environment
	$(PYTHON) -m venv $(1)
	$(1)/bin/python -m pip install --quiet uv
	$(1)/bin/uv pip install --quiet --compile-bytecode --python $(1)/bin/python --editable '.[$(2)]'
	touch $(1)/ready
endef

.venv/ready: pyproject.toml
	$(call environment,.venv,test$(COMMA)lint$(COMMA)docs)

.venv-demo/ready: pyproject.toml
	$(call environment,.venv-demo,demo)

clean:
	rm -rf .venv .venv-demo
