"""Shared file systems, quotas, cgroups and busy agents."""

import errno
import fcntl
import os
import resource
import secrets
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from fmlbench import FmlbenchError, open_lab
from fmlbench.execution import memory

from support import (
    column,
    model,
    processes_with,
    scripted_run,
    start,
    wait_until,
    write_files,
    write_task,
)

STATUS = "SELECT status || steps_executed FROM step_rates"
WHERE = "import os; print(os.getcwd().split('/')[-2])"


def test_two_runs_never_share_a_work_tree_where_locks_do_nothing(task, monkeypatch):
    with open_lab(task) as first:
        monkeypatch.setattr(fcntl, "flock", lambda *_: None)
        with open_lab(task) as second:
            steps = [lab.step(model(0.6, before=WHERE)) for lab in (first, second)]
        assert [step.output for step in steps] == ["1000\n", "1001\n"]
        assert first.step(model(0.7)).score == 0.7


@pytest.mark.parametrize("node", [socket.gethostname(), "another-node"], ids=["ours", "another"])
def test_a_tree_is_cleared_away_only_if_its_process_died_on_this_node(task, tmp_path, node):
    leave = f"""if True:
        import pathlib, socket
        from fmlbench.execution.tree_owners import claim_folder
        socket.gethostname = lambda: {node!r}
        for _ in range(2):
            claim_folder(pathlib.Path("cache/work")).with_name("checkpoint").touch()
    """
    subprocess.run([sys.executable, "-c", leave], check=True)
    scripted_run(task, [])
    left = [path.parent.name for path in sorted(tmp_path.glob("cache/work/*/checkpoint"))]
    assert left == (["1000", "1001"] if node == "another-node" else [])


def test_a_torn_baseline_is_measured_again(task, tmp_path):
    scripted_run(task, [])
    for tear in (lambda text: "", lambda text: text[:-40], lambda text: "\0" * len(text)):
        for entry in tmp_path.glob("cache/baselines/*/events.json"):
            entry.write_text(tear(entry.read_text()))
        assert scripted_run(task, []).baseline.score == 0.5
    scripted_run(task, [])
    seconds = column("SELECT seconds FROM commands WHERE stage = 'score'")
    assert (len(seconds), len(set(seconds))) == (5, 4)


def test_a_cache_without_inodes_interrupts_and_spends_no_step(task, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2g,nr_inodes=300", "tmpfs", cache]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    many_files = """
        import tempfile
        with tempfile.TemporaryDirectory(dir=".") as folder:
            [open(f"{folder}/{number}", "w") for number in range(300)]
    """
    try:
        with pytest.raises(FmlbenchError, match="inodes"), open_lab(task) as lab:
            lab.step(model(0.6, before=many_files))
    finally:
        subprocess.run(["umount", "--lazy", cache], check=True)
    assert column(STATUS) == ["interrupted0"]


def test_a_spent_quota_interrupts_and_a_mere_claim_of_one_does_not(task, monkeypatch):
    """The quota is a stand-in, with room for 5 MB."""

    def allocate(descriptor, offset, size):
        if size > quota:
            raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))

    monkeypatch.setattr(os, "posix_fallocate", allocate)
    complain = model(0.6, before=f"import os; raise OSError(os.strerror({errno.EDQUOT}))")
    with pytest.raises(FmlbenchError, match="quota"), open_lab(task) as lab:
        quota = 10**12
        assert lab.step(complain).status == "crashed"
        quota = 5 * 10**6
        lab.step(complain)
    assert column(STATUS) == ["interrupted1"]


CGROUPS = {
    "version 1": {
        "self/cgroup": "5:cpu:/\n4:memory:/slurm/job/step\n0::/",
        "self/mountinfo": "36 32 0:33 /slurm {} rw shared:1 - cgroup cgroup rw,memory",
        "groups/job/memory.limit_in_bytes": "400000000\n",
        "groups/job/step/memory.limit_in_bytes": "9223372036854771712\n",
    },
    "version 2": {
        "self/cgroup": "0::/job/step",
        "self/mountinfo": "42 32 0:39 / {} rw - cgroup2 cgroup2 rw",
        "groups/job/memory.max": "400000000\n",
        "groups/job/step/memory.max": "max\n",
    },
}


@pytest.mark.parametrize(
    ("version", "stage"), [("version 1", ""), ("version 2", "memory_mb = 999")]
)
def test_the_memory_of_a_cgroup_is_shared_among_jobs_and_workers(
    tmp_path, monkeypatch, version, stage
):
    files = {name: text.format(tmp_path / "groups") for name, text in CGROUPS[version].items()}
    monkeypatch.setattr(memory, "_OWN_PROCESS", write_files(tmp_path, files) / "self")
    monkeypatch.setenv(memory.JOBS_VARIABLE, "2")
    greedy = model(0.6, before="import time; held = b'x' * 200_000_000; time.sleep(30)")
    (step,) = scripted_run(write_task(tmp_path / "toy", stage=stage), [greedy], workers=2).steps
    assert step.reason.endswith("used more than 90 MB of memory")


def test_each_job_is_told_how_many_share_the_memory(task, tmp_path, cli):
    step = f"lab.step({{}}, idea=os.environ['{memory.JOBS_VARIABLE}'])"
    write_files(tmp_path, {"mine.py": f"import os\ndef search(lab):\n    {step}\n"})
    assert cli("run", task, "mine.py", "--steps=1", "--rounds=2", "--jobs=2").status == 0
    assert column("SELECT idea FROM steps") == ["2", "2"]


def test_an_agent_may_hold_many_files_open(task):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as held:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        held.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(1100):
            held.enter_context(open(os.devnull))
        assert scripted_run(task, [model(0.6)]).steps[0].score == 0.6


def test_a_candidate_dies_with_an_agent_whose_forks_live_on(task, tmp_path):
    marker = secrets.token_hex(8)
    sleep = f"""
        import os, sys
        os.execv(sys.executable, [sys.executable, "-c", "import time; time.sleep(600)", "{marker}"])
    """
    agent = f"""if True:
        import multiprocessing, time
        def search(lab):
            multiprocessing.get_context("fork").Process(target=time.sleep, args=[600]).start()
            lab.step({model(0.6, before=sleep)})
    """
    write_files(tmp_path, {"mine.py": agent})
    with start("run", task, "mine.py") as running:
        try:
            wait_until(lambda: processes_with(marker))
            running.kill()
            wait_until(lambda: not processes_with(marker), seconds=20)
        finally:
            os.killpg(running.pid, signal.SIGKILL)
