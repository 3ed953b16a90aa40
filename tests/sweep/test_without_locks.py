"""Shards on a cluster's file system, whose locks do nothing between nodes or are missing."""

import os

import pytest
from sweep.grids import ended, results, write_sweep

from support import TRAIN, column, start, write_files, write_task

ON_A_NODE = """\
import fcntl, os, platform, socket
fcntl.flock = fcntl.lockf = lambda *_: None
platform.node = socket.gethostname = lambda: os.environ.get("NODE", "")
"""
NO_LOCKS = """\
import errno, fcntl, os

def lock(file, *_):
    descriptor = file if isinstance(file, int) else file.fileno()
    if os.readlink(f"/proc/self/fd/{{descriptor}}").startswith("{folder}"):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

for kind in "{kinds}".split():
    setattr(fcntl, kind, lock)
"""
# It goes on when two processes have come to it, and at once from then on.
MEET = "mktemp -p {0}; until [ $(ls {0} | wc -l) -ge 2 ]; do sleep 0.05; done"


def importing_first(code, folder):
    """Return the variables with which each Python process runs this code as it starts."""
    site = write_files(folder / "site", {"sitecustomize.py": code})
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    return os.environ | {"PYTHONPATH": path}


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

    shards, variables = [], importing_first(ON_A_NODE, tmp_path)
    try:
        for number, store in enumerate(stores, start=1):
            on_node = variables | {"NODE": f"node{number}"}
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
        # Each shard may log the plan, and the latest one counts.
        assert set(column("SELECT count(*) FROM planned_runs GROUP BY log_id", store=store)) == {2}


@pytest.mark.parametrize(
    ("place", "kinds"), [("store", "flock lockf"), ("store", "lockf"), ("cache", "flock lockf")]
)
def test_a_shard_refuses_to_start_without_locks(task, tmp_path, store, place, kinds):
    (tmp_path / place).mkdir()
    variables = importing_first(NO_LOCKS.format(folder=tmp_path / place, kinds=kinds), tmp_path)
    _, err = ended(start("sweep", write_sweep(tmp_path), "--shard", "1/2", env=variables), 1)
    assert "has no file locks" in err
    assert f"Set FMLBENCH_{place.upper()}" in err
    assert not list(store.glob("runs/*.jsonl"))
