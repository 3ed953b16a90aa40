"""A sweep on two real Ray nodes. Needs root, for the namespaces."""

import subprocess

from sweep.grids import AGENT, TWO_ENTRIES, ended, results, wait_for_step, write_sweep

from support import FMLBENCH, column, edit_task, write_files, write_task

# It needs a package beside it and a shipped file, and waits after step 2 until it may go on.
TRAVELLER = AGENT.replace(
    "    while lab.steps_left:\n",
    "    assert open('notes/prompt.txt').read() == helpers.WORD\n"
    "    print('the key is', os.environ.get('RAY_AUTH_TOKEN'))\n"
    "    while lab.steps_left:\n"
    "        while len(lab.steps) == 2 and os.path.exists(os.environ.get('GATE', '')):\n"
    "            time.sleep(0.05)\n",
).replace("import os", "import helpers, os")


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

    def sweep():
        command = [*nodes.inside, *FMLBENCH, "sweep", study, "--ray", nodes.address, "--gpus", "1"]
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=nodes.env, **piped)

    nodes.gate.touch()
    nodes.start("head", "--head", "--port=6379", "--include-dashboard=false")
    worker = nodes.start("worker", f"--address={nodes.address}")

    first = sweep()
    wait_for_step(first, store, 2, "step_ended", runs=2, seconds=400)
    assert column("SELECT status FROM runs") == ["running"] * 2
    first.terminate()
    ended(first, status=130)
    assert column("SELECT stop_reason FROM runs") == ["terminated"] * 2

    second = sweep()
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
