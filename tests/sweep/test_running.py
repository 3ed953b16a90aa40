import json
import os
import pty
import re
import shutil
import signal

import pytest
from sweep.grids import AGENT, ended, write_sweep

from support import column, edit_task, rows, start, write_task


def test_a_dry_run_counts_each_state_and_estimates_from_the_baseline(task, store, cli):
    edit_task(task, '"python train.py"', '"sleep 0.3; python train.py"')
    study = write_sweep(task.parent, rounds=3, steps=200)
    fresh = cli("sweep", study, "--dry-run", "--format", "json")
    assert (fresh.json[0]["missing"], fresh.json[0]["steps_left"]) == (3, 600)
    assert fresh.json[0]["minutes_left"] >= 3
    assert re.search(r"600 steps left: about \d", fresh.err)
    assert not store.exists()
    assert "No estimate yet" in cli("sweep", study, "--dry-run", "--no-measure").err

    study = write_sweep(task.parent, rounds=3, steps=2)
    running = start("sweep", study, env=os.environ | {"HOLD": "1:1"})
    assert any("seed 1: step 1/2" in line for line in running.stderr)
    assert cli("sweep", study, "--dry-run", "--format", "json").json[0]["running"] == 1
    os.killpg(running.pid, signal.SIGINT)
    ended(running, status=130)
    (row,) = cli("sweep", study, "--dry-run", "--format", "json").json
    assert [row[name] for name in ("done", "interrupted", "missing", "steps_left")] == [1, 1, 1, 3]


def test_a_cell_is_matched_by_its_entry_and_not_by_paths(task, tmp_path, cli):
    write_sweep(tmp_path)
    assert cli("run", task, "mine.py", "--steps", 3, "--max-time", "1h", "--seed", 1).status == 0
    moved = tmp_path / "elsewhere"
    shutil.copytree(task, moved / "toy")

    def done(files=None, **keys):
        study = write_sweep(moved, files, **{"max_time": 3600, "rounds": 2} | keys)
        ran = cli("sweep", study, "--dry-run", "--no-measure", "--format", "json")
        return ran.json[0]["done"], "has changed" in ran.err

    assert done() == done(workers=2, sandbox="auto", threads=2, set={"scale": 1}) == (1, False)
    assert done({"mine.py": AGENT + "# a remark\n"}) == (1, False)
    assert done({"mine.py": AGENT + "MENDED = True\n"}) == (1, True)
    others = {"steps": 4, "seed": 2, "study": "x", "feedback": "test", "name": "x", "max_time": 60}
    others |= {"models": ["x"], "set": {"scale": 2}, "max_cost": 1, "max_tokens": 1}
    for key, value in others.items():
        assert done(**{key: value}) == (0, False), key
    assert done({"toy/private/more.py": ""}) == (0, False)
    told = cli("sweep", moved / "study.toml", "--dry-run", "--no-measure").err
    assert "do not count, since this differs: task_version." in told


def test_failing_runs_do_not_stop_the_rest_and_are_resumed_next_time(task, tmp_path, cli):
    fragile = AGENT + (
        "def raises(lab):\n    assert os.path.exists('mended')\n    search(lab)\n"
        "def dies(lab):\n    search(lab) if os.path.exists('mended') else os._exit(3)\n"
    )
    agents = ["mine.py:raises", "mine.py:dies", "mine.py"]
    study = write_sweep(tmp_path, {"mine.py": fragile}, agents=agents, steps=1)
    ran = cli("sweep", study)
    assert ran.status == 1
    assert "The agent raised AssertionError" in ran.err
    assert ran.err.count("died (exit status 3)") == 3
    statuses = "SELECT status FROM runs ORDER BY agent"
    assert column(statuses) == ["finished", "interrupted", "failed"]
    (tmp_path / "mended").touch()
    assert cli("sweep", study).status == 0
    assert column(statuses) == ["finished"] * 3


def test_a_task_that_cannot_run_leaves_the_others_running(task, tmp_path, cli):
    write_task(tmp_path / "needy", extra='[[data]]\nname = "images"\nfolder_env = "MY_IMAGES"')
    ran = cli("sweep", write_sweep(tmp_path, tasks=["needy", "toy"], steps=1))
    assert (ran.status, "Set MY_IMAGES" in ran.err) == (1, True)
    assert column("SELECT task || ' ' || status FROM runs") == ["toy finished"]


def test_a_task_edited_under_a_sweep_is_not_mixed_into_it(task, tmp_path, cli):
    meddler = "def search(lab):\n    open('toy/private/more.py', 'w').close()\n"
    ran = cli("sweep", write_sweep(tmp_path, {"mine.py": meddler}, rounds=2))
    assert (ran.status, "This differs: private/more.py" in ran.err) == (1, True)
    assert column("SELECT seed FROM runs") == [0]


@pytest.mark.parametrize("command", ["sweep study.toml", "run ./toy mine.py --rounds 2"])
def test_an_agent_edited_between_rounds_is_not_logged_as_the_old_one(task, tmp_path, cli, command):
    meddler = "def search(lab):\n    print('# edited', file=open(__file__, 'a'), flush=True)\n"
    write_sweep(tmp_path, {"mine.py": meddler}, rounds=2)
    ran = cli(*command.split())
    assert (ran.status, "mine.py has changed since" in ran.err) == (1, True)
    assert column("SELECT seed FROM runs") == [0]


def test_the_spending_limit_holds_across_runs_and_calls(task, tmp_path, cli):
    entries = [{"agent": "mine.py", "set": {"usd": 1}}, {"agent": "random-search"}]
    study = write_sweep(tmp_path, entry=entries, rounds=2, max_total_cost=4)
    spent = "SELECT sum(cost_usd) FROM llm_calls"
    statuses = "SELECT status FROM runs ORDER BY agent, seed"
    for _ in range(2):
        ran = cli("sweep", study)
        assert (ran.status, "spending limit: $4.00 of $4.00" in ran.err) == (1, True)
        assert column(spent) == [4]
        assert column(statuses) == ["finished", "interrupted", "finished", "finished"]
    assert cli("sweep", study, "--max-total-cost", 7).status == 0
    assert (column(spent), column(statuses)) == ([6], ["finished"] * 4)


def test_the_limit_stops_an_agent_that_takes_no_step_or_hides_its_cost(task, tmp_path, cli):
    agents = (
        "import time\n"
        "def talks(lab):\n    while True:\n        lab.record_usage(cost_usd=1)\n"
        "        time.sleep(0.1)\n"
        "def hides(lab):\n    lab.record_usage(model='unheard-of')\n    time.sleep(600)\n"
    )
    both = ["mine.py:hides", "mine.py:talks"]
    ran = cli("sweep", write_sweep(tmp_path, {"mine.py": agents}, agents=both, max_total_cost=2))
    assert "the cost of a call is unknown" in ran.err
    assert "Stopped at the spending limit" in ran.err
    assert column("SELECT status FROM runs") == ["interrupted"] * 2


def test_each_shard_has_its_part_of_the_limit(task, tmp_path, cli):
    study = write_sweep(tmp_path, rounds=4, max_total_cost=8, set={"usd": 1})
    plans = [
        cli("sweep", study, "--dry-run", "--no-measure", "--shard", f"{n}/3") for n in (1, 2, 0)
    ]
    assert [re.search(r"at most \$(\d)", plan.err)[1] for plan in plans] == ["4", "2", "2"]
    assert cli("sweep", study, "--shard", "2/3").status == 1
    assert rows(
        "SELECT seed, sum(cost_usd) AS usd FROM runs JOIN llm_calls USING (run_id) GROUP BY 1"
    ) == [{"seed": 1, "usd": 2}]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_each_job_has_its_own_cores_and_gpu(task, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    looking = (
        "import json, os; print(json.dumps([os.environ['CUDA_VISIBLE_DEVICES'], "
        "os.environ['OMP_NUM_THREADS'], list(os.sched_getaffinity(0))])); VAL = TEST = 1"
    )
    agent = f"def search(lab):\n    lab.step({{'model.py': {looking!r}}})\n"
    study = write_sweep(tmp_path, {"mine.py": agent}, rounds=2, threads=1, sandbox="auto")
    assert cli("sweep", study, "--gpus", "all").status == 0
    printed = column("SELECT stdout FROM commands WHERE step = 1 AND stage <> 'score' ORDER BY 1")
    first, second = map(json.loads, printed)
    assert (first[:2], second[:2]) == (["4", "1"], ["6", "1"])
    assert len(first[2]) == len(second[2]) == len(os.sched_getaffinity(0)) // 2
    assert not set(first[2]) & set(second[2])


def test_a_terminal_gets_one_table_in_which_text_stays_text(task, tmp_path, store):
    noisy = AGENT + "def noisy(lab):\n    print('\\x1b]0;title\\x07', os.environ['MY_KEY'])\n"
    noisy += "    search(lab)\n"
    entry = {"agent": "mine.py:noisy", "name": "[red]mine"}
    study = write_sweep(tmp_path, {"mine.py": noisy}, entry=[entry])
    ours, theirs = pty.openpty()
    env = {"HOLD": "0:2", "TERM": "xterm", "COLUMNS": "80", "MY_KEY": "sk-0123456789abcdef"}
    running = start("sweep", study, stderr=theirs, env=os.environ | env)
    os.close(theirs)
    shown = ""
    while not re.search(r"toy .*\[red\]mine .* 2/3", shown):
        shown += os.read(ours, 65536).decode(errors="replace")
    running.terminate()
    assert running.wait(60) == 130
    os.close(ours)
    assert "1 running; " in shown
    assert r"\x1b]0;title\x07 [key from $MY_KEY]" in shown
