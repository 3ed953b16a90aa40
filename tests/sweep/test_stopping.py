"""A sweep that is killed, split or run twice at once gives what an undisturbed one does."""

import os
import re
import signal
import subprocess

import pytest
from sweep.grids import TWO_ENTRIES, ended, results, wait_for_step, write_sweep

from support import column, start, wait_until, write_files, write_task


@pytest.fixture
def study(task):
    return write_sweep(task.parent, entry=TWO_ENTRIES, rounds=2)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = write_task(tmp_path_factory.mktemp("calm") / "toy").parent
    study = write_sweep(folder, entry=TWO_ENTRIES, rounds=2)
    env = os.environ | {"FMLBENCH_CACHE": str(folder / "cache")}
    ended(start("sweep", study, "--store", folder / "store", env=env))
    found = results(folder / "store")
    assert [(run["status"], len(run["steps"])) for run in found] == [("finished", 3)] * 4
    assert len({run["steps"][0][2] for run in found}) == 4
    return found


def test_killed_three_times(study, store, cli, undisturbed):
    def holding(place, jobs):
        return start("sweep", study, "--jobs", jobs, env=os.environ | {"HOLD": place})

    first = holding("0:1", jobs=2)
    wait_for_step(first, store, 1)
    os.killpg(first.pid, signal.SIGKILL)
    first.communicate()

    second = holding("0:2", jobs=1)
    wait_for_step(second, store, 2)
    second.kill()  # the driver alone: its runs must notice
    second.communicate()

    third = holding("1:3", jobs=2)
    wait_until(lambda: len(list(store.glob("runs/*.parquet"))) == 3, 180)  # two runs and the plan
    wait_for_step(third, store, 2)
    os.killpg(third.pid, signal.SIGKILL)
    third.communicate()

    last = cli("sweep", study, "--jobs", 2)
    assert (last.status, "resumes after step" in last.err) == (0, True), last.err
    assert "other hardware" not in last.err
    assert results() == undisturbed
    assert cli("verify").status == 0

    again = cli("sweep", study)
    assert (again.status, "4 runs; 4 done" in again.err, "starts" in again.err) == (0, True, False)


def test_two_sweeps_at_once_run_no_cell_twice(task, undisturbed):
    study = write_sweep(task.parent, entry=TWO_ENTRIES)
    both = [start("sweep", study), start("sweep", study)]
    told = [ended(each)[1] for each in both]
    assert results() == undisturbed[::2]
    assert sum(err.count(": starts") for err in told) == 2
    assert all("2 runs: 2 done" in err for err in told)


def test_two_shards_are_requeued_on_another_host(study, tmp_path, cli, undisturbed):
    """With the script of --slurm-script, edited as the manual says for a store in each shard."""
    script = cli("sweep", study, "--slurm-script", "--shards", 2, "--store", "stores").out
    script = re.sub("FMLBENCH_STORE=.*", r"\g<0>/$SLURM_ARRAY_TASK_ID", script)
    programs = {
        "bin/scontrol": '#!/bin/sh\necho "$@" >> requeued\n',
        "bin/squeue": "#!/bin/sh\necho RUNNING\n",
    }
    renaming = "import socket\nsocket.gethostname = lambda: 'second-node'\n"
    write_files(tmp_path, programs | {"job.sh": script, "host/sitecustomize.py": renaming})
    for name in programs:
        (tmp_path / name).chmod(0o755)

    def submit(shard, **variables):
        slurm = {"ARRAY_TASK_ID": shard, "ARRAY_JOB_ID": 72, "JOB_ID": 70 + shard}
        env = os.environ | {f"SLURM_{name}": str(value) for name, value in slurm.items()}
        env |= {"PATH": f"{tmp_path}/bin:{env['PATH']}"} | variables
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(["bash", "job.sh"], env=env, start_new_session=True, **piped)

    # A time limit signals the script; pre-emption may signal every process.
    for shard, send in ((1, os.kill), (2, os.killpg)):
        job = submit(shard, HOLD="0:2")
        wait_for_step(job, tmp_path / f"stores/{shard}", 2)
        send(job.pid, signal.SIGTERM)
        ended(job)
        assert column("SELECT status FROM runs", store=f"stores/{shard}") == ["interrupted"]
    assert (tmp_path / "requeued").read_text() == "requeue 72_1\nrequeue 72_2\n"

    path = os.pathsep.join(filter(None, [str(tmp_path / "host"), os.environ.get("PYTHONPATH")]))
    for shard in (1, 2):
        ended(submit(shard, PYTHONPATH=path))
        assert cli("import", "fmlbench", f"stores/{shard}").out.startswith("2 added")
    resumed_on = "SELECT payload->>'host' FROM events WHERE type = 'run_resumed'"
    assert column(resumed_on) == ["second-node"] * 2
    assert results() == undisturbed
    assert "Nothing is left" in cli("sweep", study, "--dry-run").err
