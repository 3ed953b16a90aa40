"""The cache, through power cuts, kills, locks that do nothing, and folders that are read-only."""

import errno
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fmlbench import cache_users, open_lab
from fmlbench.store.layout import Store
from fmlbench.task.cache import built_once, place_for
from fmlbench.task.cache_entries import cache_entries, remove_if_idle

from support import FMLBENCH, model, scripted_run, write_files, write_task

# Its locks do nothing. It writes half of an entry, and the rest when it is given a line.
BUILDER = """
import fcntl, sys
fcntl.flock = lambda *_: None
from fmlbench.task.cache import built_once

def build(folder):
    (folder / "first").write_text(sys.argv[1])
    print("half", flush=True)
    input()
    (folder / "second").write_text(sys.argv[1])

folder = built_once("data", "key", build)
print(*[path.read_text() for path in folder.glob("[a-z]*")], flush=True)
sys.stdin.read()
"""


@pytest.fixture
def builder():
    """Starts a process, and returns it when it is half way through its build."""
    started = []

    def begin(name):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([sys.executable, "-c", BUILDER, name], **pipes))
        assert started[-1].stdout.readline() == "half\n"
        return started[-1]

    yield begin
    for process in started:
        with process:
            process.kill()


def finish(process):
    print(file=process.stdin, flush=True)
    return process.stdout.readline().split()


def test_all_that_a_run_caches_is_on_disk_before_it_is_marked(tmp_path, monkeypatch):
    prepare = "[prepare]\nrun = 'cd $FMLBENCH_DATA; mkdir a; echo 1 > a/b; mkfifo pipe'"
    task = write_task(tmp_path / "toy", extra=prepare)
    synced, at_risk = set(), {}
    fsync, symlink = os.fsync, os.symlink

    def record(descriptor):
        fsync(descriptor)
        synced.add(os.fstat(descriptor).st_ino)

    def mark(target, link, *arguments):
        if (kind := Path(link).parent).parent == tmp_path / "cache":
            folder = (kind / target).parent
            kept = [kind, folder, *(p for p in folder.rglob("*") if p.is_file() or p.is_dir())]
            at_risk[kind.name] = [path for path in kept if path.stat().st_ino not in synced]
            synced.clear()
        symlink(target, link, *arguments)

    monkeypatch.setattr(os, "fsync", record)
    monkeypatch.setattr(os, "symlink", mark)
    scripted_run(task, [])
    assert at_risk.keys() >= {"sources", "data", "baselines"}
    assert not any(at_risk.values())


def test_with_locks_that_do_nothing_two_builders_get_the_same_whole_entry(builder):
    slow, quick = builder("slow"), builder("quick")
    assert [finish(quick), finish(slow)] == [["quick", "quick"]] * 2
    assert [entry.folders for entry in cache_entries()] == [
        [built_once("data", "key", pytest.fail)]
    ]


def test_an_entry_is_not_removed_while_it_is_built_or_used(builder):
    process = builder("only")
    (entry,) = cache_entries()
    assert (entry.kind, entry.is_complete, entry.in_use) == ("data", False, True)
    assert not remove_if_idle(entry.place)
    assert finish(process) == ["only", "only"]
    assert not remove_if_idle(entry.place)
    process.kill()
    process.wait()
    (entry,) = cache_entries()
    assert (entry.is_complete, entry.in_use) == (True, False)
    assert remove_if_idle(entry.place)
    assert cache_entries() == []


def test_a_killed_build_is_cleared_away_and_done_again(builder):
    killed = builder("killed")
    killed.kill()
    killed.wait()
    folder = built_once("data", "key", lambda to: (to / "whole").touch())
    assert list(folder.parent.glob("*-*/[a-z]*")) == [folder / "whole"]


def test_an_entry_of_the_first_release_is_used_and_a_deleted_folder_is_built_again():
    old = write_files(place_for("data", "old"), {".complete": "", "x": "old"})
    assert built_once("data", "old", pytest.fail) == old
    shutil.rmtree(built_once("data", "new", lambda to: (to / "x").write_text("first")))
    built_once("data", "new", lambda to: (to / "x").write_text("second"))
    assert (built_once("data", "new", pytest.fail) / "x").read_text() == "second"


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS])
def test_a_cache_without_locks_is_refused_first(task, cli, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", refuse)
    ran = cli("task", "setup", task)
    assert ran.status == 1
    assert "has no file locks" in ran.err
    assert "Set FMLBENCH_CACHE" in ran.err


def test_a_failed_preparation_that_leaves_read_only_folders_is_done_again(tmp_path):
    script = (
        "cd $FMLBENCH_DATA; mkdir -p a/b; touch a/b/c d; chmod 555 a/b a; chmod 0 d; "
        f"! touch a/e && test -e {tmp_path}/mended"
    )
    task = write_task(tmp_path / "toy", extra=f"[prepare]\nrun = '{script}'")
    # Without its capabilities, root is bound by permissions as any user is.
    as_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []
    command = [*as_user, *FMLBENCH, "task", "setup", task]
    assert "exited with status 1" in subprocess.run(command, capture_output=True, text=True).stderr
    assert not list(tmp_path.glob("cache/data/**/c"))
    (tmp_path / "mended").touch()
    assert "toy is ready" in subprocess.check_output(command, text=True)


def test_each_step_shows_other_nodes_that_the_cache_is_in_use(task, tmp_path, monkeypatch):
    monkeypatch.setenv("FMLBENCH_CACHE", str(tmp_path / "cache"))
    with open_lab(task, steps=1) as lab:
        for mark in tmp_path.glob("cache/*/*.users/*"):
            os.utime(mark, (0, 0))
        lab.step(model(0.6))
        monkeypatch.setattr(cache_users, "node_name", lambda: "another")
        assert {entry.in_use for entry in cache_entries()} == {True}


def test_an_export_that_is_being_read_outlives_pruning(task, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("FMLBENCH_CACHE", str(tmp_path / "cache"))
    scripted_run(task, [])
    cli("export", tmp_path / "export")
    export = Store.open(tmp_path / "export")
    (log,) = export.files(".parquet").values()
    cli("cache", "prune", "--kind", "stores")
    assert log.exists()
    shutil.rmtree(tmp_path / "cache/stores")
    assert list(export.files(".parquet").values()) == [log]
    scripted_run(task, [], seed=1)
    shutil.rmtree(tmp_path / "export")
    cli("export", tmp_path / "export")
    assert len(export.files(".parquet")) == 2
