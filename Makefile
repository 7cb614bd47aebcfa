# make run [AUDIO=clip.wav QUERY="dog barking"]    make test    make test-slow    make check
# make reference    make templates    make phrases

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable
PYTEST := $(BIN)/pytest --numprocesses auto --dist loadfile

# The recipe reads these from the environment, so that no quote or $ in them is ever run.
export RUN_AUDIO := $(or $(value AUDIO),$(VENV)/sample.wav)
export RUN_QUERY := $(if $(value AUDIO),$(value QUERY),$(or $(value QUERY),siren))
unexport AUDIO QUERY

.PHONY: run test test-slow check reference templates phrases

run: $(VENV)/.installed $(if $(value AUDIO),,$(VENV)/sample.wav)
	@$(BIN)/amr search --query "$$RUN_QUERY" -- "$$RUN_AUDIO"

test: $(VENV)/.installed-dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.installed-dev
	$(PYTEST) -m slow

check: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

reference: $(VENV)/.installed
	$(BIN)/python docs/reference.py

templates: $(VENV)/.installed-dev
	$(BIN)/python -m amr_cli.model.onnx.bundle_templates

phrases: $(VENV)/.installed-dev
	$(BIN)/python -m amr_cli.training.phrases

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into $(VENV), once." >&2
	@$(INSTALL) . >&2
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing every extra and the test tools into $(VENV), once." >&2
	@$(INSTALL) '.[dev]' >&2
	@touch $(VENV)/.installed $@

$(VENV)/sample.wav: | $(VENV)/.installed
	@$(BIN)/amr synth --sample --out $@
