"""Runs that a release made of built-in agents and of a user's pool with new ones, and resume.

Nothing under `format-1-agents/` or `format-1-own-agents/` may be edited.
"""

import json
import shutil
from pathlib import Path

import pytest

from fmlbench.agents import proposer
from fmlbench.agents.loading.registry import find_agent

from model_server import ModelServer, scoring
from support import column, rows, write_files

RELEASED = Path(__file__).parent.parent / "store" / "format-1-agents"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())


@pytest.fixture(autouse=True)
def old_study(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def server():
    with ModelServer() as server:
        server.answer = lambda prompt: scoring(0.9)
        yield server


def failed_run_of(agent):
    (run_id,) = column("SELECT run_id FROM runs WHERE status = 'failed' AND agent = ?", agent)
    return run_id


def test_it_opens_whole_before_and_after_migrating(cli):
    for _ in range(2):
        assert cli("verify", "--digest", EXPECTED["digest"]).status == 0
        for view, count in EXPECTED["rows"].items():
            assert column(f"SELECT count(*) FROM {view}") == [count], view
        figures = rows("SELECT run_id, performance, selected_test FROM performance ORDER BY run_id")
        assert figures == EXPECTED["performance"]
        assert cli("migrate").status == 0


def test_its_export_imports_with_the_same_digest(cli):
    assert cli("export", "out").status == 0
    assert cli("import", "fmlbench", "out", "--store", "other").status == 0
    assert cli("verify", "--store", "other", "--digest", EXPECTED["digest"]).status == 0


def test_revision_1_of_each_built_in_agent_has_the_hash_of_its_stored_runs():
    stored = rows("SELECT DISTINCT agent, agent_hash FROM runs WHERE agent <> 'beam'")
    present = {run["agent"]: find_agent(run["agent"]).identity for run in stored}
    for run in stored:
        identity = present[run["agent"]]
        assert (identity.hash == run["agent_hash"]) == (identity.revision == 1)
    assert len(stored) == 4


def test_a_new_run_of_a_built_in_agent_joins_its_entry(cli):
    assert cli("run", "plain", "random-search", "--steps", 3, "--seed", 1).status == 0
    board = cli("query", "leaderboard", "--agent", "random-search", "--format", "json").json
    assert [(row["agent"], row["rounds"]) for row in board] == [("random-search", 2)]


def test_a_users_agent_joins_its_entry_and_stays_in_it_until_it_does_otherwise(cli, tmp_path):
    def run(seed):
        options = ["--model", "mutator", "--steps", 3, "--seed", seed, "--sandbox", "none"]
        assert cli("run", "plain", "agent/beam.py", *options).status == 0
        return column("SELECT count(*) FROM entries WHERE agent = 'beam' GROUP BY entry ORDER BY 1")

    assert run(1) == [2]
    write_files(tmp_path, {"agent/widths.py": "BEAM = 2  # enough\n"})
    assert run(2) == [3]
    revisions = column("SELECT proposer_revision FROM entries WHERE agent = 'beam' ORDER BY 1")
    assert revisions == [1, proposer.REVISION, proposer.REVISION]
    write_files(tmp_path, {"agent/instruction.txt": "Be bold.\n"})
    assert run(3) == [1, 3]


def test_a_sweep_takes_its_runs_for_done_and_for_the_same_code(cli, tmp_path):
    study = 'tasks = ["plain"]\nagents = ["agent/beam.py", "random-search"]\nmodels = ["mutator"]\n'
    write_files(tmp_path, {"study.toml": study + "steps = 3\n"})
    ran = cli("sweep", "study.toml")
    assert (ran.status, "2 runs; 2 done" in ran.err, "Warning" in ran.err) == (0, True, False)


@pytest.fixture
def resume_own(cli, tmp_path, monkeypatch):
    """Resumes a failed run of a user's agent that imports the proposer, from a store of its own.

    Its task has a private/expected.out, which format 1 left out of the task's version.
    """
    shutil.copytree(RELEASED.with_name("format-1-own-agents"), tmp_path / "mine")
    monkeypatch.setenv("FMLBENCH_STORE", str(tmp_path / "mine" / "store"))

    def resume(agent, model, *options):
        (run_id,) = column("SELECT run_id FROM runs WHERE agent = ? AND model = ?", agent, model)
        ran = cli("resume", run_id, "--task", "toy", "--agent", f"mine/own/{agent}.py", *options)
        assert "agent's code has changed" not in ran.err
        assert cli("verify").status == 0
        return ran, column("SELECT val_score FROM steps WHERE run_id = ? ORDER BY step", run_id)

    return resume


def test_a_run_with_its_own_prompts_resumes_and_pays_for_no_call_again(resume_own, server):
    ran, scores = resume_own("asker", "local-model", "--base-url", server.url)
    assert (ran.status, scores) == (0, [0.6, 0.7, 0.9]), ran.err
    assert server.prompts == ["1 steps are left. Improve:\n# edit 0\nVAL=0.7\n"]


def test_a_run_of_the_proposer_resumes_with_the_mutator_and_not_with_a_model(resume_own, server):
    ran, scores = resume_own("climber", "mutator")
    assert (ran.status, len(scores)) == (0, 3), ran.err
    ran, scores = resume_own("climber", "local-model", "--base-url", server.url)
    assert (ran.status, scores, server.requests) == (1, [0.6, 0.7], [])
    assert "revision 1 of the proposer" in ran.err
    assert "use fmlbench 0.1.0" in ran.err


@pytest.mark.parametrize(("agent", "task"), [("aide", "plain"), ("autoresearch", "toy")])
def test_a_run_of_an_older_revision_names_the_release_that_resumes_it(cli, server, agent, task):
    ran = cli("resume", failed_run_of(agent), "--task", task, "--base-url", server.url)
    assert (ran.status, server.requests) == (1, [])
    assert f"revision 1 of {agent}" in ran.err
    assert "use fmlbench 0.1.0" in ran.err
    assert cli("verify", "--digest", EXPECTED["digest"]).status == 0
