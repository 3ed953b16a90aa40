"""A full disk is not the agent's fault, so it interrupts the run."""

import subprocess

import pytest
from outside.programs import edit, ending, shell_program, steps

from support import write_files


@pytest.fixture
def small_cache(tmp_path):
    (cache := tmp_path / "cache").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", cache]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield
    subprocess.run(["umount", "--lazy", cache], check=True)


@pytest.mark.parametrize("status", [0, 1])
def test_a_program_that_ends_on_a_full_disk_is_resumed(cli, task, tmp_path, small_cache, status):
    program = shell_program(tmp_path, f"head -c 9M /dev/zero > ~/large 2>&-; exit {status}")
    ran = cli("run", task, "command", "--set", f"run={program}", "--steps", 1)
    assert (ran.status, "is full" in ran.err) == (1, True)
    assert ending() == ("interrupted", "harness")
    shell_program(tmp_path, edit(0.7))
    assert cli("resume", "latest").status == 0
    assert steps() == [(0, "ok", 0.7)]


def test_an_agent_whose_own_write_finds_no_room_is_interrupted(cli, task, tmp_path):
    agent = "def search(lab):\n    open('/dev/full', 'wb', buffering=0).write(b'notes')\n"
    write_files(tmp_path, {"mine.py": agent})
    ran = cli("run", task, "mine.py")
    assert (ran.status, "Free some space" in ran.err) == (1, True)
    assert ending() == ("interrupted", "harness")
