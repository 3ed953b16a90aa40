"""`cache list` and `cache prune`."""

import os
import shutil
import subprocess
import sys
import time

from fmlbench.task.cache import built_once, release_entries
from fmlbench.task.cache_use import used_for

from support import column, model, scripted_run, write_files, write_task

HOLDS_A_RUN_OPEN = """
import sys, fmlbench
with fmlbench.open_lab(sys.argv[1], steps=1) as lab:
    print(flush=True)
    input()
    print(lab.step({"model.py": "VAL = TEST = 0.75"}).score)
"""


def listed(cli):
    found = cli("cache", "list", "--format", "json").json
    return {(row["kind"], row["task"], row["in_use"]) for row in found}


def entry(kind, key, *tasks, days=0, link_to=None):
    """Builds an entry of 1 MB for these tasks, and dates its last use back."""

    def build(folder):
        if link_to:
            os.link(link_to / "file", folder / "file")
        else:
            (folder / "file").write_bytes(os.urandom(990_000))

    for task in tasks:
        with used_for(task):
            folder = built_once(kind, key, build)
    release_entries()
    then = time.time() - days * 86400
    os.utime(folder.with_name(folder.name.partition("-")[0] + ".users"), (then, then))
    return folder


def test_pruning_everything_spares_a_running_run_and_the_rest_is_rebuilt(task, tmp_path, cli):
    other = write_task(tmp_path / "other", baseline=(0.25, 0.25))
    scripted_run(other, [model(0.6)])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDS_A_RUN_OPEN, task], **pipes) as running:
        running.stdout.readline()
        assert {("sources", "toy", True), ("data", "other", False)} <= listed(cli)
        assert "In use, and so kept" in cli("cache", "prune", "--all").err
        left = listed(cli)
        assert all(in_use for *_, in_use in left)
        assert {kind for kind, *_ in left} >= {"sources", "data", "work"}
        assert running.communicate("\n")[0] == "0.75\n"
    cli("cache", "prune", "--all")
    assert listed(cli) == set()
    scripted_run(other, [model(0.7)])
    assert column("SELECT val_score FROM steps ORDER BY 1") == [0.6, 0.7, 0.75]


def test_a_killed_runs_work_tree_is_stale_at_once(task, cli):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDS_A_RUN_OPEN, task], **pipes) as running:
        running.stdout.readline()
        running.kill()
    before = listed(cli)
    cli("cache", "prune")
    assert before - listed(cli) == {("work", None, False)}


def test_what_is_stale_or_asked_for_goes(cli):
    old, recent = entry("data", 1, "a", days=40), entry("data", 2, "a", days=10)
    shared, own = entry("environments", 3, "a", "b"), entry("sources", 4, "b")

    def left():
        return [folder for folder in (old, recent, shared, own) if folder.exists()]

    assert "Would remove 1.0 MB in 1 entry" in cli("cache", "prune", "--dry-run").err
    assert left() == [old, recent, shared, own]
    cli("cache", "prune")
    assert left() == [recent, shared, own]
    cli("cache", "prune", "--older-than", "7d")
    assert left() == [shared, own]
    cli("cache", "prune", "--task", "b")
    assert left() == [shared]
    assert "Did you mean environments?" in cli("cache", "prune", "--kind", "environment").err
    assert "takes a duration" in cli("cache", "prune", "--older-than", "soon").err
    assert cli("cache", "prune", "--all", "--older-than", "1d").status == 2
    cli("cache", "prune", "--kind", "environments")
    assert left() == []


def test_a_download_is_counted_once_and_kept_while_its_data_is_used(cli):
    download = entry("downloads", 1, "a", days=40)
    entry("data", 2, "a", link_to=download)
    assert "1.0 MB in 2 entries" in cli("cache", "list").err
    cli("cache", "prune")
    assert download.exists()


def test_only_what_fmlbench_cached_is_removed(task, tmp_path, cli):
    assert "0.0 MB in 0 entries" in cli("cache", "list").err
    scripted_run(task, [model(0.6)])
    cache = tmp_path / "cache"
    foreign = write_files(cache / "pip" / ("a" * 20), {"file": ""})
    stores = [shutil.copytree(tmp_path / "store", cache / to) for to in ("mine", "work/store-x")]
    cli("cache", "prune", "--all")
    assert foreign.exists()
    assert [column("SELECT val_score FROM steps", store=each) for each in stores] == [[0.6]] * 2
