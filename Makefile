PYTHON ?= python3
VENV := .venv
PY := $(VENV)/bin/python
PIP := $(PY) -m pip --quiet --disable-pip-version-check --require-virtualenv
# Without compat mode, a clone named clmatmul shadows the package from its parent folder.
INSTALL := $(PIP) install --config-settings editable_mode=compat --editable

ifeq ($(OS),Windows_NT)
$(error This Makefile is for Linux and macOS. docs/install.md has the commands for Windows)
endif

.PHONY: bench test lint results docs

bench: $(VENV)/.device
	@$(PY) -m clmatmul.bench --device 0 $(ARGS)

test: $(VENV)/.device $(VENV)/.dev
	$(PY) -m pytest --numprocesses 2 --dist worksteal -m "not slow" $(ARGS)

lint: $(VENV)/.dev
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

# docs/figures.md says what these two make.
results: $(VENV)/.device
	$(PY) -m bench.record $(ARGS)

docs: $(VENV)/.installed
	$(PY) -m bench.publish

# Each stamp is written last, so a step that was cut short runs again.
$(VENV)/.installed: setup.cfg pyproject.toml $(PY)
	@echo "Installing clmatmul in $(VENV)" >&2
	@$(PIP) install pip >/dev/null 2>&1 || $(PYTHON) -m venv --clear $(VENV) >&2
	@$(PIP) install 'pip>=23.1' >&2
	@$(INSTALL) . >&2
	@touch $@

$(VENV)/.dev: $(VENV)/.installed
	@echo "Installing the development tools in $(VENV)" >&2
	@$(INSTALL) '.[dev]' >&2
	@touch $@

$(VENV)/.device: $(VENV)/.installed
	@$(PY) -m clmatmul.devices.provision >&2
	@touch $@

# No recipe: a missing interpreter only has to outdate the stamps.
$(PY):
