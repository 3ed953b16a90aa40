"""Shards on a cluster's file system, whose locks do nothing between nodes or are missing."""

import errno
import fcntl
import os

import pytest
from sweep.grids import ended, results, write_sweep

from support import TRAIN, column, start, write_files, write_task

# Every Python process of a shard imports this as it starts.
ON_A_NODE = """\
import fcntl, os, platform, socket
fcntl.flock = fcntl.lockf = lambda *_: None
platform.node = socket.gethostname = lambda: os.environ.get("NODE", "")
"""
# It goes on when two processes have come to it, and at once from then on.
MEET = "mktemp -p {0}; until [ $(ls {0} | wc -l) -ge 2 ]; do sleep 0.05; done"


@pytest.mark.parametrize("stores", [("store", "store"), ("store", "other")], ids=["one", "two"])
def test_two_shards_on_one_cache_give_the_scores_of_an_undisturbed_sweep(
    tmp_path, cli, monkeypatch, stores
):
    """Both prepare the data at once. Both have laid out a candidate before either reads its own."""
    meetings = [tmp_path / name for name in ("preparing", "training")]
    for folder in meetings:
        folder.mkdir()
    preparing, training = map(MEET.format, meetings)
    prepare = f"echo -n 1 >> $FMLBENCH_DATA/n; {preparing}; echo 0 >> $FMLBENCH_DATA/n"
    train = (
        "import os\n"
        "if 'VAL = 0.5\\n' not in open('model.py').read():\n"
        f"    os.system({training!r})\n"
        "import model\n"
        "model.VAL += int(open(os.environ['FMLBENCH_DATA'] + '/n').read())\n"
    )
    files, extra = {"repo/train.py": train + TRAIN}, f"[prepare]\nrun = '{prepare}'"
    write_task(tmp_path / "toy", files=files, stage='data = ["n"]', extra=extra)
    study = write_sweep(tmp_path, rounds=2, steps=2)
    site = write_files(tmp_path / "site", {"sitecustomize.py": ON_A_NODE})
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))

    shards = []
    try:
        for number, store in enumerate(stores, start=1):
            on_node = os.environ | {"PYTHONPATH": path, "NODE": f"node{number}"}
            options = ("--shard", f"{number}/2", "--store", store)
            shards.append(start("sweep", study, *options, env=on_node))
        for shard in shards:
            ended(shard)
    finally:
        for shard in shards:
            shard.kill()
    assert len(os.listdir(meetings[0])) == 2
    monkeypatch.setenv("FMLBENCH_CACHE", str(tmp_path / "calm-cache"))
    assert cli("sweep", study, "--store", "calm").status == 0

    found = [run for store in dict.fromkeys(stores) for run in results(store)]
    assert found == results("calm")
    assert [run["baseline_val"] for run in found] == [10.5, 10.5]
    assert found[0]["steps"] != found[1]["steps"]
    for store in set(stores):
        assert cli("verify", "--store", store).status == 0
        assert column("SELECT count(*) FROM planned_runs", store=store) == [2]


@pytest.mark.parametrize("kinds", [("flock", "lockf"), ("lockf",)], ids="+".join)
@pytest.mark.parametrize("place", ["store", "cache"])
def test_a_shard_refuses_to_start_without_locks(task, tmp_path, cli, monkeypatch, place, kinds):
    def lock(file, *_):
        descriptor = file if isinstance(file, int) else file.fileno()
        if os.readlink(f"/proc/self/fd/{descriptor}").startswith(str(tmp_path / place)):
            raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    (tmp_path / place).mkdir()
    for kind in kinds:
        monkeypatch.setattr(fcntl, kind, lock)
    ran = cli("sweep", write_sweep(tmp_path, rounds=2), "--shard", "1/2")
    assert ran.status == 1
    assert "has no file locks" in ran.err
    assert f"Set FMLBENCH_{place.upper()}" in ran.err
    assert not list(tmp_path.glob("store/runs/*"))
