PYTHON ?= python3
BIN := .venv/bin
FMLBENCH := $(BIN)/fmlbench

# GraphCodeBERT where it can be had, and otherwise a model of the same architecture.
DEMO_EMBEDDER ?= microsoft/graphcodebert-base,FacebookAI/roberta-base
DEMO_STORE ?= demo-store
DEMO := $(FMLBENCH) --store $(DEMO_STORE)

.PHONY: install demo test lint bench constraints

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fmlbench needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv. This takes a few minutes, most of them for torch."
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,ray]"
	@touch $@

demo: install
	$(DEMO) run fairness random-search --rounds 6 --steps 3 --jobs 2
	$(DEMO) query performance
	$(DEMO) query step_rates
	$(DEMO) query diversity --embedder $(DEMO_EMBEDDER)
	$(DEMO) query diversity_correlation --embedder $(DEMO_EMBEDDER)

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for folder in tasks/*/*/; do \
		$(BIN)/mypy --no-site-packages --ignore-missing-imports --no-error-summary $$folder || exit; \
	done
	$(BIN)/lint-imports --no-cache

bench: install
	for script in tests/bench/bench_*.py; do PYTHONPATH=tests $(BIN)/python $$script || exit; done

# Pins every package again, for every platform and supported Python.
constraints:
	echo "torch==2.13.0" | $(BIN)/uv pip compile pyproject.toml --all-extras --constraint - \
		--universal --python-version 3.11 --no-header --no-annotate --quiet -o constraints.txt
