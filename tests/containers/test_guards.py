"""The smaller guards of tests/sandbox/ that an image could break, and some of its own."""

import ctypes
import os
import secrets
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import takewhile

import psutil
import pytest
from sandbox.test_guards import (  # noqa: F401
    IPC_CREAT,
    IPC_RMID,
    succeeding,
    test_a_socket_fits_in_the_temporary_folder_of_a_deep_cache,
    test_a_stage_dies_with_its_supervisor_and_no_candidate_is_blamed,
    test_a_stage_has_no_capabilities_and_can_gain_none,
)
from sandbox.test_repositories import (  # noqa: F401
    test_only_a_command_with_network_gets_the_proxy_and_the_certificates,
    test_the_agent_is_told_which_signal_killed_its_code,
)

from fmlbench import FmlbenchError

from support import (
    edit_task,
    model,
    processes_with,
    scripted_run,
    wait_until,
    write_files,
    write_task,
)


def test_only_its_own_places_are_mounted_for_writing(task, tmp_path, monkeypatch):
    monkeypatch.setenv("APPTAINER_BIND", str(task))  # as a cluster's module may set it
    look = """
        import os
        points = {line.split()[4] for line in open("/proc/self/mountinfo")}
        for point in filter(os.path.exists, points):
            if not os.statvfs(point).f_flag & os.ST_RDONLY and not point.startswith("/dev"):
                print(point)
        assert {"/proc/sys", "/sys"} <= points
    """
    (step,) = scripted_run(task, [model(0.6, before=look)]).steps
    private = {"/proc", "/tmp", "/var/tmp", "/etc/passwd", "/etc/group", "/etc/resolv.conf"}
    assert set(step.output.split()) - private == {".", "$FMLBENCH_OUT", "$TMPDIR"}
    assert step.status == "ok"


def test_private_places_stay_hidden_when_the_work_tree_lies_in_one(tmp_path, monkeypatch):
    site = tmp_path / 'a, "b": c'  # each is a separator in Apptainer's options
    monkeypatch.setenv("FMLBENCH_CACHE", str(site / "cache"))
    monkeypatch.setenv("FMLBENCH_STORE", str(site / "store"))
    monkeypatch.setenv("HOME", str(site / "home"))
    task = write_task(site / "toy", extra=f"[sandbox]\nread = ['{site}']")
    scripted_run(task, [])
    private = {"home/.netrc", "store/a", "cache/a"}
    write_files(site, dict.fromkeys(["notes", *private], ""))
    paths = {"notes", "toy/private/score.py", *private}
    attempts = {path: f"open({str(site / path)!r}).read()" for path in paths}
    assert succeeding(task, "auto", attempts) == {"notes"}
    assert succeeding(task, "none", attempts) == paths


def test_another_programs_shared_memory_is_out_of_reach(task):
    libc, key = ctypes.CDLL(None), 1 + secrets.randbelow(2**30)
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as note, ExitStack() as held:
        held.callback(libc.shmctl, libc.shmget(key, 1, IPC_CREAT | 0o600), IPC_RMID, None)
        attempts = {"segment": f"libc('shmget', {key}, 0, 0)", "file": f"open('{note.name}')"}
        assert succeeding(task, "auto", attempts) == set()
        assert succeeding(task, "none", attempts) == attempts.keys()


def test_a_crash_behind_tee_is_a_crash(task):
    edit_task(task, "python train.py", "python train.py 2>&1 | tee log")
    late = "import atexit, os; atexit.register(os._exit, 3)"
    (step,) = scripted_run(task, [model(0.9, before=late)]).steps
    assert step.reason.endswith("exited with status 3")


@pytest.mark.parametrize("killed", ["the supervisor", "apptainer"])
def test_no_helper_of_apptainer_outlives_a_kill(task, killed):
    marker = secrets.token_hex(8)
    sleep = f"import os; os.execlp('bash', 'bash', '-c', 'sleep 600; :', '{marker}')"

    def kill():
        (stage,) = wait_until(lambda: processes_with(marker))
        *_, apptainer, supervisor = takewhile(lambda p: p.pid != os.getpid(), stage.parents())
        started = supervisor.children(recursive=True)
        (supervisor if killed == "the supervisor" else apptainer).kill()
        return started

    with ThreadPoolExecutor() as pool, suppress(FmlbenchError):
        killing = pool.submit(kill)
        scripted_run(task, [model(0.6, before=sleep)])
    started = killing.result()
    assert len(started) > 3
    wait_until(lambda: not any(map(is_alive, started)), seconds=20)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
