# Without PYTHON=..., .ci/find-python chooses one.
PYTHON ?=
BIN := .venv/bin
FMLBENCH := $(BIN)/fmlbench
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal
QUICK_TESTS := $(addprefix tests/,test_docs.py released/test_interface.py released/test_format_1.py \
	lab/test_steps.py lab/test_keys.py store/test_log.py agents/test_replies.py \
	analysis/test_ranking.py analysis/test_syntax.py results/test_adapters.py \
	sweep/test_sweep_file.py task/test_task_file.py task/test_text.py task/test_version.py)
SLOW_TASK_TESTS := tests/tasks/test_full_profiles.py tests/tasks/test_ladders.py
UPSTREAM_TESTS := tests/tasks/test_upstream.py
SANDBOX_TESTS := tests/sandbox tests/outside
ANALYSIS_TESTS := tests/analysis tests/report
AGENT_TESTS := tests/agents tests/llm
# What `make test` leaves to other targets.
TESTED_APART := $(SANDBOX_TESTS) $(ANALYSIS_TESTS) $(AGENT_TESTS) \
	$(addprefix tests/,containers derived ray slurm sweep tasks viewer)

# The real coding agents that the tests run. mini-swe-agent has an environment of its own.
MINI := .venv/mini-swe-agent
MINI_PINS := tests/outside/mini-swe-agent.txt
NPM_AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3
REAL_AGENTS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fmlbench-real-agents

# A copy of the tasks' public data, where one lies beside the checkout.
ifneq ($(wildcard ../shared/data),)
export FMLBENCH_MIRROR ?= $(abspath ../shared/data)
endif

# GraphCodeBERT where it can be had, and otherwise a model of the same architecture.
DEMO_EMBEDDER ?= microsoft/graphcodebert-base,FacebookAI/roberta-base
DEMO_STORE ?= demo-store
DEMO := FMLBENCH_EMBEDDER=$(DEMO_EMBEDDER) $(FMLBENCH) --store $(DEMO_STORE)

.PHONY: install install-mini demo test-quick test-unprivileged test test-analysis test-viewer \
	test-sandbox test-real-agents test-tasks test-ladders test-sweeps test-full test-upstream \
	test-agents test-ray test-slurm test-containers lint bench ladders spreads reference constraints

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	@.ci/install $(PYTHON)
	@touch $@

install-mini: $(MINI)/.installed

$(MINI)/.installed: $(MINI_PINS) | install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(MINI)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(MINI) --requirement $(MINI_PINS)
	@touch $@

demo: install
	@$(DEMO) sweep demo
	@for query in performance step_rates diversity diversity_correlation leaderboard; do \
		printf '\n$$ fmlbench query %s\n' $$query; $(DEMO) query $$query || exit; \
	done
	@printf '\n$$ fmlbench report\n'; $(DEMO) report $(DEMO_STORE)/report.html
	@printf '\nTo browse these runs, type:\n  %s view --store %s\n' $(FMLBENCH) $(DEMO_STORE)

# Steps, the log, the released interface and every parser, in under a minute.
test-quick: install
	$(PYTEST) $(QUICK_TESTS)

# The same as the user `nobody`, whom file permissions bind. It is for root, who runs CI.
test-unprivileged: install
	.ci/unprivileged $(PYTEST) -p no:cacheprovider $(QUICK_TESTS)

test: install
	$(PYTEST) $(addprefix --ignore ,$(TESTED_APART))

# The strategies, the proposer, agents' identities and the providers.
test-agents: install
	$(PYTEST) $(AGENT_TESTS)

# The queries, the statistics and the report.
test-analysis: install
	$(PYTEST) $(ANALYSIS_TESTS)

# The viewer, in a real browser.
test-viewer: install
	$(PYTEST) tests/viewer

# Sweeps, their shards and their jobs, and runs that are extended, forked or rescored.
test-sweeps: install
	$(PYTEST) tests/sweep tests/derived

# The sandboxes, the gateway and the outside agents, the real mini-swe-agent among them.
test-sandbox: install-mini
	FMLBENCH_MINI=$(abspath $(MINI)) $(PYTEST) $(SANDBOX_TESTS)

# The real Claude Code and Codex. They, and their install scripts, run without a network.
test-real-agents: install
	npm install --prefix "$(REAL_AGENTS)" --ignore-scripts --no-audit --no-fund $(NPM_AGENTS)
	unshare --map-root-user --net npm rebuild --prefix "$(REAL_AGENTS)" --offline
	FMLBENCH_REAL_AGENTS="$(REAL_AGENTS)" $(PYTEST) tests/outside/test_real_programs.py

# Every built-in task's revision, prompts, scorer, baseline, reference edit and degenerate trick.
test-tasks: install
	$(PYTEST) tests/tasks $(addprefix --ignore ,$(SLOW_TASK_TESTS) $(UPSTREAM_TESTS))

# Every small profile's ladder, and the tricks that must not beat it.
test-ladders: install
	$(PYTEST) tests/tasks/test_ladders.py

# A few iterations of every full profile.
test-full: install
	$(PYTEST) tests/tasks/test_full_profiles.py

# The tasks on the paper's own repositories. They need GitHub, or clones below FMLBENCH_MIRROR.
test-upstream: install
	$(BIN)/pytest --quiet $(UPSTREAM_TESTS)

test-ray: install
	$(BIN)/pytest tests/ray

# The script of `sweep --slurm-script` under a real Slurm. It needs root and Debian's slurm-wlm.
test-slurm: install
	$(BIN)/pytest tests/slurm

# The cheat and conformance tests in an image. It needs Apptainer on the PATH; see docs/containers.md.
test-containers: install
	@command -v apptainer >/dev/null || { echo "This needs apptainer on the PATH, user namespaces and" \
		"/dev/fuse. \`conda install -c conda-forge apptainer\` installs it without root."; exit 1; }
	$(PYTEST) tests/containers

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for folder in tasks/_shared $$(find tasks -mindepth 2 -maxdepth 2 -type d); do \
		MYPYPATH=tasks/_shared/repo:tasks/_shared/hard_repo:tasks/_shared/handover_repo \
			$(BIN)/mypy --no-site-packages --ignore-missing-imports \
			--allow-subclassing-any --allow-untyped-decorators --no-error-summary $$folder || exit; \
	done
	$(BIN)/lint-imports --no-cache

bench: install
	@missed=0; for script in tests/bench/bench_*.py; do \
		echo "== $$script"; PYTHONPATH=tests $(BIN)/python $$script || missed=1; \
	done; exit $$missed

# The known edits of the `hard` tasks, on fresh draws. It goes on where it was stopped.
ladders: install
	FMLBENCH_STORE=ladder-store PYTHONPATH=tests $(BIN)/python tests/bench/hard_ladders.py $(TASKS)

# Each small baseline on five seeds, which renews the spreads that test-tasks reads.
spreads: install
	PYTHONPATH=tests $(BIN)/python tests/bench/task_spreads.py $(TASKS)

reference: install
	$(BIN)/python tests/reference.py > docs/reference.md

# Pins every package again, for every platform and supported Python.
constraints:
	echo "torch==2.13.0" | $(BIN)/uv pip compile pyproject.toml --all-extras --constraint - \
		--universal --python-version 3.11 --no-header --no-annotate --quiet -o constraints.txt
	echo "mini-swe-agent==2.4.6" | $(BIN)/uv pip compile - \
		--universal --python-version 3.11 --no-header --no-annotate --quiet -o $(MINI_PINS)
