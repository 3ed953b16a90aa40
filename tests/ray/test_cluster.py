"""A sweep on two real Ray nodes. Needs root, for the namespaces."""

import shutil
import subprocess

from draws.drawn import score_on, write_drawn, write_drawn_sweep
from sweep.grids import AGENT, TWO_ENTRIES, ended, results, wait_for_step, write_sweep

from support import FMLBENCH, column, edit_task, rows, write_files, write_task

# It needs a package beside it and a shipped file, and waits after step 2 until it may go on.
TRAVELLER = AGENT.replace(
    "    while lab.steps_left:\n",
    "    assert open('notes/prompt.txt').read() == helpers.WORD\n"
    "    print('the key is', os.environ.get('RAY_AUTH_TOKEN'))\n"
    "    while lab.steps_left:\n"
    "        while len(lab.steps) == 2 and os.path.exists(os.environ.get('GATE', '')):\n"
    "            time.sleep(0.05)\n",
).replace("import os", "import helpers, os")


def sweep_on(nodes, study, *options):
    command = [*nodes.inside, *FMLBENCH, "sweep", study, "--ray", nodes.address, *options]
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=nodes.env, **piped)


def test_a_sweep_survives_sigterm_and_a_lost_node(nodes, tmp_path, store, cli):
    task = write_task(tmp_path / "toy", files={".env": "stays at home"})
    (task / "repo").rename(tmp_path / "code")
    edit_task(task, 'path = "repo"', 'path = "../code"')
    edit_task(task, '"python train.py"', "'python train.py; echo GPU $CUDA_VISIBLE_DEVICES'")
    write_files(tmp_path, {"helpers/__init__.py": "WORD = 'go'", "notes/prompt.txt": "go"})
    study = write_sweep(
        tmp_path,
        {"mine.py": TRAVELLER},
        entry=TWO_ENTRIES,
        rounds=2,
        ship=["notes"],
        threads=1,
        sandbox="auto",
    )
    assert cli("sweep", study, "--jobs", 2, "--store", "local").status == 0

    nodes.gate.touch()
    nodes.start("head", "--head", "--port=6379", "--include-dashboard=false")
    worker = nodes.start("worker", f"--address={nodes.address}")

    first = sweep_on(nodes, study, "--gpus", "1")
    wait_for_step(first, store, 2, "step_ended", runs=2, seconds=400)
    assert column("SELECT status FROM runs") == ["running"] * 2
    first.terminate()
    ended(first, status=130)
    assert column("SELECT stop_reason FROM runs") == ["terminated"] * 2

    second = sweep_on(nodes, study, "--gpus", "1")
    wait_for_step(second, store, None, "run_resumed", runs=2, seconds=400)
    nodes.kill(worker)
    nodes.gate.unlink()
    _, told = ended(second, seconds=600)

    assert "Its worker was lost" in told
    assert results() == results("local")
    assert [run["status"] for run in results()] == ["finished"] * 4
    hosts = column(
        "SELECT list(payload->>'host' ORDER BY seq) FROM events "
        "WHERE type IN ('run_started', 'run_resumed') GROUP BY run_id"
    )
    assert any(each[-2:] == ["worker", "head"] for each in hosts), hosts
    assert set(column("SELECT stdout FROM commands WHERE stage <> 'score'")) == {"GPU 0\n"}
    assert cli("verify").status == 0
    assert "the key is [key from $RAY_AUTH_TOKEN]" in told
    assert nodes.env["RAY_AUTH_TOKEN"] not in told + str(column("SELECT payload FROM events"))
    travelled = {path.name for path in nodes.gate.parent.glob("head/bundles/**/*")}
    assert ("score.py" in travelled, ".env" in travelled) == (True, False)


def test_a_node_runs_and_confirms_on_the_drivers_secret_draws(nodes, tmp_path, store, cli):
    write_drawn(tmp_path / "drawn")
    study = write_drawn_sweep(tmp_path, rounds=2, confirm=1, draw="secret")
    nodes.start("head", "--head", "--port=6379", "--include-dashboard=false")
    ended(sweep_on(nodes, study), seconds=600)
    shutil.copytree(store, "local", ignore=shutil.ignore_patterns("*.parquet"))  # for its secret
    assert ": starts" in cli("sweep", study, "--store", "local").err

    draws = column("SELECT draw FROM runs ORDER BY seed")
    scores = column("SELECT test_score FROM steps JOIN runs USING (run_id) ORDER BY seed")
    assert (len(set(draws)), scores) == (2, [score_on(draw, 5) for draw in draws])
    for alike in (
        "SELECT draw, secret_id FROM runs ORDER BY seed",
        "SELECT DISTINCT draw FROM confirmations ORDER BY draw",
    ):
        assert rows(alike) == rows(alike, store="local") != []
