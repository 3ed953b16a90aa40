"""The smaller guards of the sandboxes, the work tree and the supervisor, one by one.

Every file, process and kernel object that a candidate tries is one that the test sets up.
"""

import ctypes
import os
import secrets
import subprocess
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from fmlbench import FmlbenchError, open_lab
from fmlbench.execution.sandbox_choice import not_stopped

from support import (
    column,
    edit_task,
    model,
    processes_with,
    scripted_run,
    wait_until,
    write_files,
    write_task,
)

IPC_CREAT = 0o1000
IPC_RMID = 0

ATTEMPTS = """
    import ctypes, os, resource

    def libc(name, *arguments):
        if getattr(ctypes.CDLL(None), name)(*arguments) == -1:
            raise OSError

    for name, code in {attempts!r}.items():
        try:
            exec(code)
            print(name)
        except OSError:
            pass
"""


def succeeding(task, sandbox, attempts):
    """Runs the attempts in one candidate, and returns the names of those that raised no error."""
    code = textwrap.dedent(ATTEMPTS).format(attempts=attempts)
    (step,) = scripted_run(task, [model(0.6, before=code)], sandbox=sandbox).steps
    assert step.status == "ok", step.output
    return set(step.output.splitlines())


def test_the_metadata_of_a_readable_file_cannot_be_changed(tmp_path, back_end, extended_attributes):
    calls = {
        "chmod": "os.chmod(path, 0o600)",
        "fchmod": "os.chmod(opened, 0o600)",
        "fchmodat": "os.chmod(path, 0o600, dir_fd=opened)",
        "fchmodat2": "libc('syscall', 452, opened, path.encode(), 0o600, 0)",
        "chown": "os.chown(path, -1, os.getgid())",
        "fchown": "os.chown(opened, -1, os.getgid())",
        "lchown": "os.lchown(path, -1, os.getgid())",
        "fchownat": "os.chown(path, -1, os.getgid(), dir_fd=opened)",
        "utimensat": "os.utime(path, (0, 0))",
        "setxattr": "os.setxattr(path, 'user.tag', b'new')",
        "fsetxattr": "os.setxattr(opened, 'user.tag', b'new')",
        "lsetxattr": "os.setxattr(path, 'user.tag', b'new', follow_symlinks=False)",
        "removexattr": "os.removexattr(path, 'user.tag')",
        "fremovexattr": "os.removexattr(opened, 'user.tag')",
        "lremovexattr": "os.removexattr(path, 'user.tag', follow_symlinks=False)",
    }
    tools = write_files(tmp_path / "tools", dict.fromkeys(calls, ""))
    for name in calls:
        os.setxattr(tools / name, "user.tag", b"old")
    task = write_task(tmp_path / "toy", extra=f'[sandbox]\nread = ["{tools}"]')
    attempts = {
        name: f"path = '{tools / name}'; opened = os.open(path, os.O_RDONLY); {call}"
        for name, call in calls.items()
    }

    def changed_under(sandbox):
        before = {name: (tools / name).stat().st_ctime_ns for name in calls}
        succeeding(task, sandbox, attempts)
        return {name for name in calls if (tools / name).stat().st_ctime_ns != before[name]}

    assert changed_under(back_end) == set()
    assert changed_under("none") >= calls.keys() - {"fchmodat2"}  # which needs Linux 6.6


def test_another_programs_limits_and_shared_memory_are_out_of_reach(task, back_end):
    libc, key = ctypes.CDLL(None), 1 + secrets.randbelow(2**30)
    with ExitStack() as held:
        neighbour = held.enter_context(subprocess.Popen(["sleep", "600"]))
        held.callback(neighbour.kill)
        held.callback(libc.shmctl, libc.shmget(key, 1, IPC_CREAT | 0o600), IPC_RMID, None)
        held.callback(libc.msgctl, libc.msgget(key, IPC_CREAT | 0o600), IPC_RMID, None)
        held.callback(libc.semctl, libc.semget(key, 1, IPC_CREAT | 0o600), 0, IPC_RMID)
        note = held.enter_context(tempfile.NamedTemporaryFile(dir="/dev/shm"))
        attempts = {
            "limits": f"resource.prlimit({neighbour.pid}, resource.RLIMIT_NOFILE, (9, 9))",
            "/proc": f"open('/proc/{neighbour.pid}/oom_score_adj', 'r+')",
            "segment": f"libc('shmget', {key}, 0, 0)",
            "queue": f"libc('msgget', {key}, 0)",
            "semaphore": f"libc('semget', {key}, 0, 0)",
            "/dev/shm": f"open('{note.name}')",
        }
        worked = succeeding(task, back_end, attempts)
        if "/dev/shm to pass notes" in " ".join(not_stopped(back_end)):
            worked.discard("/dev/shm")
        assert worked == set()
        assert succeeding(task, "none", attempts) == attempts.keys()


def test_the_scheduling_of_a_process_that_outlasts_the_step_cannot_be_changed(task, back_end):
    def changed_under(sandbox):
        # Root's own processes are out of reach anyway, so this one drops its capabilities.
        drop = ["setpriv", "--bounding-set", "-all"] if os.getuid() == 0 else []
        with subprocess.Popen([*drop, "cat"], stdin=subprocess.PIPE) as started:
            neighbour, pid = psutil.Process(started.pid), started.pid
            wait_until(lambda: neighbour.name() == "cat")
            looks = {"priority": neighbour.nice, "disk": neighbour.ionice}
            looks["policy"] = lambda: os.sched_getscheduler(pid)
            before = {name: look() for name, look in looks.items()}
            attempts = {
                "priority": f"os.setpriority(os.PRIO_PROCESS, {pid}, {neighbour.nice() + 1})",
                "disk": f"os.system('ionice -c 2 -n 7 -p {pid} 2>/dev/null')",
                "policy": f"os.sched_setscheduler({pid}, os.SCHED_BATCH, os.sched_param(0))",
            }
            succeeding(task, sandbox, attempts)
            return {name for name, look in looks.items() if look() != before[name]}

    assert changed_under(back_end) == set()
    assert changed_under("none") >= {"disk", "policy"}


def test_no_attribute_of_the_output_folder_is_carried(tmp_path, back_end, extended_attributes):
    look = "import os; print(os.listxattr(os.environ['FMLBENCH_OUT']))"
    task = write_task(tmp_path / "toy", files={"repo/look.py": look})
    edit_task(task, "[score]", 'carry_mb = 1\n[[stage]]\nrun = "python look.py"\n[score]')
    note = "import os; os.setxattr(os.environ['FMLBENCH_OUT'], 'user.note', b'smuggled')"
    (step,) = scripted_run(task, [model(0.6, before=note)], sandbox=back_end).steps
    assert (step.status, "user.note" in step.output) == ("ok", False)


def test_a_stage_has_no_capabilities_and_can_gain_none(task, back_end):
    look = "print(open('/proc/self/status').read())"
    (step,) = scripted_run(task, [model(0.6, before=look)], sandbox=back_end).steps
    status = dict(line.split(":\t", 1) for line in step.output.splitlines() if ":\t" in line)
    assert (int(status["CapEff"], 16), int(status["CapPrm"], 16)) == (0, 0)
    assert status["NoNewPrivs"] == "1"


@pytest.mark.parametrize("back_end", ["bubblewrap"], indirect=True)
def test_the_root_folder_and_the_kernels_settings_are_mounted_read_only(task, back_end):
    look = """
        import os
        print([bool(os.statvfs(path).f_flag & os.ST_RDONLY) for path in ("/", "/proc/sys", ".")])
    """
    (step,) = scripted_run(task, [model(0.6, before=look)], sandbox=back_end).steps
    assert step.output == "[True, True, False]\n"


def test_each_private_place_stays_hidden_when_the_folder_above_it_may_be_read(
    tmp_path, back_end, monkeypatch
):
    task = write_task(
        tmp_path / "toy", extra=f'[sandbox]\nread = ["{tmp_path}", "{tmp_path}/home"]'
    )
    (task / "private").rename(tmp_path / "linked-private")
    (task / "private").symlink_to(tmp_path / "linked-private")
    (tmp_path / "shortcut").symlink_to("home")
    scripted_run(task, [], sandbox="none")
    # An environment may have been made right in the home, so its lib/ is let through.
    public = {"notes", "home/lib/module.py"}
    private = {"home/.netrc", "shortcut/.netrc", "store/a", "cache/a", "mirror/a"}
    write_files(tmp_path, dict.fromkeys(sorted(public | private), ""))
    private |= {"toy/task.toml", "linked-private/score.py"}
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("FMLBENCH_MIRROR", str(tmp_path / "mirror"))
    attempts = {path: f"open('{tmp_path / path}').read()" for path in public | private}
    assert succeeding(task, back_end, attempts) == public
    assert succeeding(task, "none", attempts) == public | private


@pytest.mark.parametrize("replaced", ["docs", "."])
def test_the_work_tree_is_not_cleaned_through_a_link(tmp_path, replaced):
    task = write_task(tmp_path / "toy", files={"repo/docs/guide": "shipped"})
    mine = write_files(tmp_path / "mine", {"thesis": "kept"})
    swap = f"""
        import os, shutil
        place = os.path.abspath({replaced!r})
        shutil.rmtree(place)
        os.symlink("{mine}", place)
    """
    look = "print(open('docs/guide').read())"
    lab = scripted_run(task, [model(0.6, before=each) for each in (swap, look)], sandbox="none")
    assert [(step.status, step.output) for step in lab.steps] == [("ok", ""), ("ok", "shipped\n")]
    assert list(mine.iterdir()) == [mine / "thesis"]


def test_the_scorer_finds_only_plain_files_in_the_subfolders_of_the_output(task):
    listing = "(cd $FMLBENCH_OUT; find . ! -type d | sort) >&2"
    edit_task(task, "python private/score.py", f"{listing}; python private/score.py")
    litter = """
        import os
        out = os.environ["FMLBENCH_OUT"]
        for folder in (out + "/sub", out + "/deep" * 50):
            os.makedirs(folder)
            open(folder + "/plain", "w").close()
            os.symlink("plain", folder + "/link")
            os.mkfifo(folder + "/pipe")
    """
    scripted_run(task, [model(0.6, before=litter)])
    found = column("SELECT stderr FROM commands WHERE step = 1 AND stage = 'score'")
    assert found == ["./result.json\n./sub/plain\n"]


def test_an_edited_script_stays_executable(task):
    write_files(task, {"repo/extra/tool.py": "#!/bin/sh\necho old"})
    (task / "repo/extra/tool.py").chmod(0o755)
    edit_task(task, "python train.py", "extra/tool.py && python train.py")
    (step,) = scripted_run(task, [{"extra/tool.py": "#!/bin/sh\necho new"}]).steps
    assert (step.status, step.output) == ("ok", "new\n")


def test_a_socket_fits_in_the_temporary_folder_of_a_deep_cache(task, tmp_path, monkeypatch):
    monkeypatch.setenv("FMLBENCH_CACHE", str(tmp_path / ("deep" * 30)))
    bind = "import socket; socket.socket(socket.AF_UNIX).bind(os.environ['TMPDIR'] + '/socket')"
    assert succeeding(task, "none", {"bind": bind}) == {"bind"}


def test_the_supervisor_starts_a_stage_with_its_limits_and_none_of_its_own_state(tmp_path):
    task = write_task(tmp_path / "toy", stage="output_mb = 5")
    # Where SIGPIPE is ignored, `yes` complains of the broken pipe.
    edit_task(task, "python train.py", "yes | head -n 1; python train.py")
    look = """
        import os, resource
        print(os.readlink("/proc/self/fd/0"))
        print([number for number in range(99) if os.path.exists(f"/proc/self/fd/{number}")])
        print(resource.getrlimit(resource.RLIMIT_CORE), resource.getrlimit(resource.RLIMIT_FSIZE))
        print(open("/proc/self/oom_score_adj").read(), end="")
    """
    (step,) = scripted_run(task, [model(0.6, before=look)], sandbox="none").steps
    assert step.output.splitlines() == [
        "y",
        "/dev/null",
        "[0, 1, 2]",
        "(0, 0) (5000000, 5000000)",
        "1000",
    ]


def test_a_stage_dies_with_its_supervisor_and_no_candidate_is_blamed(task, back_end):
    marker = secrets.token_hex(8)
    edit_task(task, "python train.py", "exec python train.py")
    sleep = f"""
        import os, sys
        os.execv(sys.executable, [sys.executable, "-c", "import time; time.sleep(600)", "{marker}"])
    """

    def kill_the_supervisor():
        (stage,) = wait_until(lambda: processes_with(marker))
        (supervisor,) = [each for each in stage.parents() if each.ppid() == os.getpid()]
        supervisor.kill()

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_the_supervisor)
        with (
            pytest.raises(FmlbenchError, match="stopped from outside"),
            open_lab(task, sandbox=back_end) as lab,
        ):
            lab.step(model(0.6, before=sleep))
        killing.result()
    wait_until(lambda: not processes_with(marker), seconds=20)
    assert column("SELECT status || steps_executed FROM step_rates") == ["interrupted0"]
