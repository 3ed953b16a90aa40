"""What every back end must allow, limit and clear up."""

import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import textwrap

import psutil
import pytest

from fmlbench import FmlbenchError, open_lab

from support import (
    FMLBENCH,
    column,
    edit_task,
    model,
    processes_with,
    rows,
    scripted_run,
    start,
    wait_until,
    write_files,
    write_task,
)

UNREADABLE = "FileNotFoundError|PermissionError"


def test_worker_processes_shared_memory_and_temporary_files_work(task, back_end, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    work = """
        import multiprocessing, os, shutil, sys, tempfile
        from multiprocessing import shared_memory
        with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
            print(pool.map(abs, [-1, -2]), manager.list([3])[0])
        block = shared_memory.SharedMemory(create=True, size=2**20)
        block.close(), block.unlink()
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy2("train.py", folder)
            shutil.move(folder + "/train.py", os.environ["FMLBENCH_OUT"])
        print(os.environ["CUDA_VISIBLE_DEVICES"], file=open("/dev/stdout", "w"))
    """
    (step,) = scripted_run(task, [model(0.6, before=work)], sandbox=back_end).steps
    assert (step.output, step.status) == ("[1, 2] 3\n3\n", "ok")


def test_a_torch_data_loader_with_workers_works(task, back_end):
    load = """
        import torch
        batches = torch.utils.data.DataLoader(torch.arange(8), batch_size=4, num_workers=1)
        print(sum(batch.sum() for batch in batches).item())
    """
    (step,) = scripted_run(task, [model(0.6, before=load)], sandbox=back_end).steps
    assert (step.output, step.status) == ("28\n", "ok")


def test_the_event_names_the_limit_that_fired(tmp_path, back_end):
    task = write_task(tmp_path / "toy", timeout=6, stage="memory_mb = 200\noutput_mb = 5")
    sleep = "; import time; time.sleep(600)"
    candidates = [
        ("timeout", "timeout", "pass" + sleep),
        ("crashed", "memory", "held = b'x' * 400_000_000" + sleep),
        ("crashed", "memory", "import os; os.fork(); os.fork(); held = b'x' * 70_000_000" + sleep),
        ("crashed", "output", "open('big', 'w').write('x' * 6_000_000)"),
        ("crashed", "output", "[open(f'{n}', 'w').write('x' * 10**6) for n in range(6)]" + sleep),
        ("crashed", "output", "while True: print('x' * 10_000)"),
        (
            "ok",
            None,
            "import os, time; held = b'x' * 90_000_000; os.fork(); os.fork(); time.sleep(1)",
        ),
    ]
    edits = [model(0.6, before=code) for *_, code in candidates]
    scripted_run(task, edits, sandbox=back_end, max_time="10m", workers=2)
    found = rows("FROM steps JOIN commands USING (step) WHERE stage <> 'score' ORDER BY step")
    assert [(row["status"], row["limit_hit"]) for row in found] == [each[:2] for each in candidates]
    assert [row["timed_out"] for row in found[:2]] == [True, False]
    assert found[1]["reason"].endswith("used more than 200 MB of memory")


def test_time_and_memory_are_measured_through_the_sandbox(task, back_end):
    burn = "import time\nheld = b'x' * 10**8\nwhile time.process_time() < 0.3: pass"
    scripted_run(task, [model(0.6, before=burn)], sandbox=back_end)
    (command,) = rows("FROM commands WHERE step = 1 AND stage <> 'score'")
    assert command["cpu_seconds"] >= 0.29
    assert command["max_rss_bytes"] > 10**8


def test_no_process_outlives_a_killed_harness(task, tmp_path, back_end):
    marker = secrets.token_hex(8)
    daemon = f"""
        import subprocess, sys, time
        sleeper = [sys.executable, "-c", "import time; time.sleep(600)", "{marker}"]
        subprocess.Popen(sleeper, start_new_session=True)
        time.sleep(600)
    """
    write_files(tmp_path, {"mine.py": f"def search(lab): lab.step({model(0.6, before=daemon)})"})
    with start("run", task, "mine.py", "--sandbox", back_end) as running:
        wait_until(lambda: processes_with(marker))
        os.kill(running.pid, signal.SIGKILL)
    wait_until(lambda: not processes_with(marker), seconds=20)


def test_private_files_stay_hidden_inside_a_folder_that_may_be_read(tmp_path, back_end):
    task = write_task(tmp_path / "site/toy", extra=f'[sandbox]\nread = ["{tmp_path}/alias"]')
    write_files(tmp_path, {"site/public": "fine"})
    (tmp_path / "alias").symlink_to("site")
    reads = [
        f"{top}/{path}" for path in ("public", "toy/private/score.py") for top in ("alias", "site")
    ]
    edits = [model(0.6, before=f"open('{tmp_path}/{path}').read()") for path in reads]
    lab = scripted_run(task, edits, sandbox=back_end)
    assert [step.status for step in lab.steps] == ["ok", "ok", "crashed", "crashed"]
    assert all(re.search(UNREADABLE, step.output) for step in lab.steps[2:])


def test_only_a_bounded_output_folder_is_carried_to_the_next_stage(task, back_end):
    look = "cat $FMLBENCH_OUT/state; cat note $TMPDIR/note 2>/dev/null; true"
    edit_task(task, "[score]", f'carry_mb = 0.1\n[[stage]]\nrun = "{look}"\n[score]')
    stash = """
        import os
        for place in (".", os.environ["TMPDIR"]):
            open(place + "/note", "w").write("smuggled")
        open(os.environ["FMLBENCH_OUT"] + "/state", "w").write("kept" * {})
    """
    edits = [model(0.6, before=stash.format(size)) for size in (1, 50_000)]
    small, large = scripted_run(task, edits, sandbox=back_end).steps
    assert (small.output, large.status) == ("kept\n", "violation")
    assert "left more than 0.1 MB" in large.reason


def test_a_sandbox_that_breaks_stops_the_run_and_blames_no_candidate(task, tmp_path, monkeypatch):
    if not (real := shutil.which("bwrap")):
        pytest.skip("bubblewrap is not installed")
    wrapper = (
        f'#!/bin/sh\n[ -e {tmp_path}/broken ] && echo "no room" >&2 && exit 1\nexec {real} "$@"'
    )
    (write_files(tmp_path, {"bin/bwrap": wrapper}) / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    with pytest.raises(FmlbenchError, match="no room"), open_lab(task, sandbox="bubblewrap") as lab:
        (tmp_path / "broken").touch()
        lab.step(model(0.6))
    assert column("SELECT status || steps_executed FROM step_rates") == ["interrupted0"]


@pytest.mark.parametrize("back_end", ["landlock"], indirect=True)
def test_auto_falls_back_where_bubblewrap_is_forbidden(task, tmp_path, back_end):
    refusal = "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1"
    (write_files(tmp_path, {"bin/bwrap": refusal}) / "bin/bwrap").chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}

    def fmlbench(*arguments):
        return subprocess.run([*FMLBENCH, *arguments], env=env, capture_output=True, text=True)

    run = ["run", task, "random-search", "--steps", "0"]
    assert "landlock is in force" in (told := fmlbench("doctor").stdout)
    assert "it does not stop" in told
    assert "bubblewrap does not work: bwrap: No permissions" in told
    assert "No permissions" in fmlbench(*run, "--sandbox", "bubblewrap").stderr
    fmlbench(*run)
    # A machine without libseccomp has neither.
    write_files(tmp_path, {"lacking/pyseccomp.py": "raise RuntimeError('no libseccomp')"})
    env["PYTHONPATH"] = os.pathsep.join([str(tmp_path / "lacking"), *sys.path])
    assert fmlbench(*run, "--rounds", "2").stderr.count("Warning: no sandbox works") == 1
    assert column("SELECT sandbox FROM runs ORDER BY started_at") == ["landlock", "none", "none"]


def test_a_folders_attributes_do_not_reach_the_next_step(tmp_path, back_end, extended_attributes):
    task = write_task(tmp_path / "toy", files={"repo/docs/guide": ""})
    look = """
        import os
        for folder in (".", "docs"):
            names = sorted(name for name in os.listxattr(folder) if "security" not in name)
            print(*names, oct(os.stat(folder).st_mode), os.stat(folder).st_mtime == 7)
    """
    mark = """
        import os, struct
        owner_group_other = b"".join(struct.pack("<HHi", tag, 0, -1) for tag in (1, 4, 32))
        access_list = struct.pack("<I", 2) + owner_group_other
        for folder in (".", "docs"):
            os.setxattr(folder, "user.note", b"held-out data")
            os.setxattr(folder, "system.posix_acl_default", access_list)
            os.chmod(folder, 0o711)
            os.utime(folder, (7, 7))
    """
    clean = "0o40755 False\n" * 2
    marked = "system.posix_acl_default user.note 0o40711 True\n" * 2
    edits = [model(0.6, before=each) for each in (mark + look, look)]
    first, second = scripted_run(task, edits, sandbox=back_end).steps
    # Landlock ignores these calls. Under bubblewrap they work, and are undone between steps.
    assert first.output == (clean if back_end == "landlock" else marked)
    assert second.output == clean


def test_a_task_can_hide_a_file_of_its_environment(tmp_path, back_end):
    task = write_task(tmp_path / "toy", extra='[sandbox]\nhide = ["psutil/_common.py"]')
    reads = (f"open({module.__file__!r}).read()" for module in (psutil, psutil._common))
    edits = [model(0.6, before=read) for read in reads]
    lab = scripted_run(task, edits, sandbox=back_end)
    assert [step.status for step in lab.steps] == ["ok", "crashed"]
    assert re.search(UNREADABLE, lab.steps[1].output)


def test_cpu_time_is_limited_for_all_processes_together_and_waiting_is_free(tmp_path, back_end):
    task = write_task(tmp_path / "toy", stage="cpu_seconds = 1")
    helpers = textwrap.dedent("""
        import os, signal, time
        def burn_in_child(seconds):
            if os.fork() == 0:
                while time.process_time() < seconds: pass
                os._exit(0)
    """)
    candidates = [
        (None, "print(os.environ['FMLBENCH_CPU_SECONDS']); time.sleep(1.3)"),
        ("cpu", "while True: pass"),
        ("cpu", "for _ in range(24): burn_in_child(0.05); os.wait()"),
        # The kernel keeps no account of children that nobody waits for.
        (
            "cpu",
            "signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
            "while True: burn_in_child(0.5); time.sleep(1)",
        ),
    ]
    edits = [model(0.6, before=helpers + code) for _, code in candidates]
    steps = scripted_run(task, edits, sandbox=back_end).steps
    assert [step.status for step in steps] == ["ok", "timeout", "timeout", "timeout"]
    assert re.fullmatch(r"1\n\[stage-1 used 0\.\d of 1 CPU s\]\n", steps[0].output)
    assert steps[1].reason.endswith("used more than its 1 s of CPU time")
    found = rows("FROM commands WHERE step > 0 AND stage <> 'score' ORDER BY step")
    assert [row["limit_hit"] for row in found] == [limit for limit, _ in candidates]
    assert all(row["timed_out"] and 1 < row["cpu_seconds"] < 3 for row in found[1:])
