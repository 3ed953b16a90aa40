"""The script of `sweep --slurm-script`, under a real Slurm."""

import time

import pytest
from sweep.grids import AGENT, results, write_sweep

from support import column, edit_task, journal_events, rows, wait_until

# Each run stays in the stage of its second step for as long as the file `gate` exists.
GATED = AGENT.replace(
    'lab.step({"model.py": f"VAL',
    'lab.step({"model.py": (WAIT if len(lab.steps) == 1 else "") + f"VAL',
)
WAIT = "import os, time\nwhile os.path.exists({gate!r}):\n    time.sleep(0.1)\n"


@pytest.fixture
def gate(tmp_path):
    return tmp_path / "gate"


@pytest.fixture
def study(task, gate):
    edit_task(task, "timeout = 60", "timeout = 600")
    edit_task(task, '"python train.py"', "'python train.py && echo GPU $CUDA_VISIBLE_DEVICES'")
    agent = f"WAIT = {WAIT.format(gate=str(gate))!r}\n{GATED}"
    return write_sweep(task.parent, {"mine.py": agent}, rounds=2)


def until(condition):
    """Wait at a pace that suits a condition which asks Slurm."""
    wait_until(lambda: condition() or time.sleep(0.5), 240)


def logged(store, kind, step=None):
    return sum((e["type"], e.get("step")) == (kind, step) for e in journal_events(store))


def submit(slurm, cli, study, store, gate, *options):
    """Submit two shards, and return their names once both are in the middle of step 2."""
    gate.touch()
    assert cli("sweep", study, "--slurm-script", *options, "-o", "job.sh").status == 0
    array = slurm.run("sbatch", "--parsable", "job.sh", FMLBENCH_STORE="no", FMLBENCH_CACHE="no")
    until(lambda: logged(store, "step_started", 2) == 2)
    other, last = f"{array}_1", f"{array}_2"
    assert slurm.job(last)["JobId"] == array  # so its $SLURM_JOB_ID names the whole array
    return other, last


def test_one_element_is_requeued_and_nothing_is_lost(slurm, study, store, gate, cli):
    assert cli("sweep", study, "--store", "calm").status == 0
    other, last = submit(slurm, cli, study, store, gate, "--gpus", 1)

    def run_out_of_time(restarts):
        """Leave less than two minutes, so that Slurm sends its warning and the script requeues."""
        slurm.run("scontrol", "update", f"JobId={last}", "TimeLimit=2")
        until(lambda: slurm.job(last)["Restarts"] == str(restarts))
        slurm.run("scontrol", "update", f"JobId={last}", "TimeLimit=60")
        until(lambda: logged(store, "step_started", 2) == 2 + restarts)

    run_out_of_time(1)
    run_out_of_time(2)  # a requeued job is warned again

    # As on pre-emption: Slurm itself requeues the job, and signals all its processes.
    slurm.run("scontrol", "requeue", last)
    until(lambda: logged(store, "step_started", 2) == 5)

    gate.unlink()
    until(lambda: not slurm.run("squeue", "--noheader"))
    ends = [(job["JobState"], job["Restarts"]) for job in map(slurm.job, (other, last))]
    assert ends == [("COMPLETED", "0"), ("COMPLETED", "3")]
    assert results() == results("calm")
    assert [(run["status"], len(run["steps"])) for run in results()] == [("finished", 3)] * 2
    begun_and_ended = rows(
        "SELECT list(e.step ORDER BY seq) FILTER (type = 'step_started') AS begun, "
        "list(e.step ORDER BY seq) FILTER (type = 'step_ended') AS ended "
        "FROM events AS e JOIN runs USING (run_id) WHERE e.step > 0 GROUP BY seed ORDER BY seed"
    )
    assert begun_and_ended == [
        {"begun": [1, 2, 3], "ended": [1, 2, 3]},
        {"begun": [1, 2, 2, 2, 2, 3], "ended": [1, 2, 3]},
    ]
    printed = column("SELECT stdout FROM commands WHERE stage <> 'score' AND step = 3")
    assert sorted(printed) == ["GPU 0\n", "GPU 1\n"]
    assert cli("verify").status == 0


def test_a_cancelled_element_stays_so_until_it_is_submitted_again(slurm, study, store, gate, cli):
    other, last = submit(slurm, cli, study, store, gate)
    slurm.run("scancel", last)
    until(lambda: slurm.job(last)["JobState"] not in ("RUNNING", "COMPLETING"))
    assert [slurm.job(each)["JobState"] for each in (other, last)] == ["RUNNING", "CANCELLED"]
    assert column("SELECT stop_reason FROM runs ORDER BY seed") == [None, "terminated"]

    gate.unlink()
    slurm.run("sbatch", "--array=2", "job.sh")
    until(lambda: not slurm.run("squeue", "--noheader"))
    assert [(run["status"], len(run["steps"])) for run in results()] == [("finished", 3)] * 2
