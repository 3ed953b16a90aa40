PYTHON ?= python3
BIN := .venv/bin
FMLBENCH := $(BIN)/fmlbench
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal
QUICK_TESTS := $(addprefix tests/,test_docs.py released/test_interface.py released/test_format_1.py \
	lab/test_steps.py lab/test_keys.py store/test_log.py agents/test_replies.py \
	analysis/test_ranking.py analysis/test_syntax.py results/test_adapters.py \
	sweep/test_sweep_file.py task/test_task_file.py task/test_text.py task/test_version.py)
TASK_TESTS := tests/tasks/test_builtin.py tests/tasks/test_revisions.py

# A copy of the tasks' public data, where one lies beside the checkout.
ifneq ($(wildcard ../shared/data),)
export FMLBENCH_MIRROR ?= $(abspath ../shared/data)
endif

# GraphCodeBERT where it can be had, and otherwise a model of the same architecture.
DEMO_EMBEDDER ?= microsoft/graphcodebert-base,FacebookAI/roberta-base
DEMO_STORE ?= demo-store
DEMO := FMLBENCH_EMBEDDER=$(DEMO_EMBEDDER) $(FMLBENCH) --store $(DEMO_STORE)

.PHONY: install demo test-quick test test-tasks test-full test-ray lint bench reference constraints

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fmlbench needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv. This takes a few minutes, most of them for torch."
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,ray]"
	@touch $@

demo: install
	@$(DEMO) sweep demo
	@for query in performance step_rates diversity diversity_correlation leaderboard; do \
		printf '\n$$ fmlbench query %s\n' $$query; $(DEMO) query $$query || exit; \
	done
	@printf '\n$$ fmlbench report\n'; $(DEMO) report $(DEMO_STORE)/report.html

# Steps, the log, the released interface and every parser, in under a minute.
test-quick: install
	$(PYTEST) $(QUICK_TESTS)

test: install
	$(PYTEST) --ignore tests/ray $(addprefix --ignore ,$(TASK_TESTS)) \
		--ignore tests/tasks/test_full_profiles.py

# Every built-in task's revision, baseline, reference edit and degenerate trick.
test-tasks: install
	$(PYTEST) $(TASK_TESTS)

# A few iterations of every full profile.
test-full: install
	$(PYTEST) tests/tasks/test_full_profiles.py

test-ray: install
	$(BIN)/pytest tests/ray

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for folder in tasks/_shared $$(find tasks -mindepth 2 -maxdepth 2 -type d); do \
		MYPYPATH=tasks/_shared/repo $(BIN)/mypy --no-site-packages --ignore-missing-imports \
			--allow-subclassing-any --no-error-summary $$folder || exit; \
	done
	$(BIN)/lint-imports --no-cache

bench: install
	@missed=0; for script in tests/bench/bench_*.py; do \
		echo "== $$script"; PYTHONPATH=tests $(BIN)/python $$script || missed=1; \
	done; exit $$missed

reference: install
	$(BIN)/python tests/reference.py > docs/reference.md

# Pins every package again, for every platform and supported Python.
constraints:
	echo "torch==2.13.0" | $(BIN)/uv pip compile pyproject.toml --all-extras --constraint - \
		--universal --python-version 3.11 --no-header --no-annotate --quiet -o constraints.txt
