PYTHON ?= python3
BIN := .venv/bin
EXTRAS := fleet train dev
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements/pins.txt --editable

.PHONY: install demo test lint pins

install: .venv/.everything

demo: .venv/.demo
	$(BIN)/python -m demo

test: .venv/.everything
	$(BIN)/python -m pytest

lint: .venv/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Run after changing a dependency in pyproject.toml. One package stays unpinned: uv picks a
# release of it that pip refuses on Python 3.11.
pins: .venv/.everything
	$(BIN)/uv pip compile pyproject.toml $(addprefix --extra=,$(EXTRAS)) \
		--universal --python-version 3.11 --no-header --no-annotate --quiet \
		--no-emit-package backports-strenum -o requirements/pins.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml requirements/pins.txt | $(BIN)/python
	$(INSTALL) ".[fleet]"
	touch $@

.venv/.everything: pyproject.toml requirements/pins.txt | $(BIN)/python
	$(INSTALL) ".[$$(echo $(EXTRAS) | tr ' ' ,)]"
	@# systemd-python comes only as source. Without it, the tests that talk to systemd skip.
	if pkg-config --exists libsystemd; then $(BIN)/python -m pip install --quiet systemd-python; fi
	touch $@ .venv/.demo
