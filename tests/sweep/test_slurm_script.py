"""What `sweep --slurm-script` writes. tests/slurm runs it under a real Slurm."""

import os
import re
import subprocess

import pytest
from sweep.grids import write_sweep

from support import column, edit_task, write_task


def directives(script):
    return dict(re.findall(r"^#SBATCH --([\w-]+)=(.*)", script, re.MULTILINE))


def test_text_stays_text_and_the_script_needs_nothing_of_the_shell(tmp_path, monkeypatch, cli):
    odd = 'it\'s $(touch ran) `touch ran` {0} "é" #1\n#SBATCH --mem=1'
    folder = write_task(tmp_path / odd / "toy").parent
    study = write_sweep(folder, steps=1, rounds=2, threads=3).rename(folder / f"-{odd}.toml")
    (folder / "typer.py").write_text("raise SystemExit('the working folder hides a module')")
    with monkeypatch.context() as at_first:
        at_first.chdir(folder)
        at_first.setenv("FMLBENCH_CACHE", f"cache {odd}")
        ran = cli("sweep", f"./{study.name}", "--slurm-script", "--store", odd, "-o", "job.sh")
    assert (ran.status, ran.out, "Next: sbatch job.sh" in ran.err) == (0, "", True), ran.err
    assert not (folder / odd).exists()

    header = (folder / "job.sh").read_text().partition("\n\n")[0]
    assert re.fullmatch(r"#!/bin/bash(\n#SBATCH [\w.:@=-]+)+", header, re.ASCII)
    env = os.environ | {"SLURM_ARRAY_TASK_ID": "2"}
    subprocess.run(["bash", folder / "job.sh"], env=env, check=True)
    assert column("SELECT seed FROM runs WHERE status = 'finished'", store=folder / odd) == [1]
    assert (folder / f"cache {odd}").is_dir()
    assert list(tmp_path.rglob("ran")) == []


def test_the_sweeps_options_are_passed_on_and_keys_are_not(task, cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-the-script")
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    study = write_sweep(task.parent, agents=["aide"])
    models = ["--model", "openai/a;b", "--model", "anthropic/c"]
    ran = cli("sweep", study, "--slurm-script", *models, "--max-total-cost", 12.5, "--extend")
    assert " '--model=openai/a;b' --model=anthropic/c --max-total-cost=12.5 --extend " in ran.out
    assert "sk-not" not in ran.out
    assert re.search("Warning: .*ANTHROPIC_API_KEY", ran.err), ran.err


@pytest.mark.parametrize(
    ("keys", "options", "array", "cpus", "gres", "time"),
    [
        ({}, [], "1-8", "1", None, "24:00:00"),
        ({}, ["--shards", 50, "--time-limit", "2d 90s"], "1-20", "1", None, "48:02:00"),
        ({"jobs": 3, "threads": 4, "workers": 2}, [], "1-7", "24", None, "24:00:00"),
        ({"jobs": 3}, ["--gpus", 2, "--shards", 3], "1-3", "2", "gpu:2", "24:00:00"),
        ({"profile": "full"}, [], "1-8", "1", "gpu:1", "24:00:00"),
        ({"profile": "full"}, ["--gpus", 0, "--jobs", 2], "1-8", "2", None, "24:00:00"),
    ],
)
def test_what_a_shard_asks_for(task, cli, keys, options, array, cpus, gres, time):
    edit_task(task, "[score]", "[profile.small]\n[profile.full]\n[score]")
    study = write_sweep(task.parent, **{"rounds": 20, "threads": 1} | keys)
    ran = cli("sweep", study, "--slurm-script", *options)
    asked = [directives(ran.out).get(name) for name in ("array", "cpus-per-task", "gres", "time")]
    assert asked == [array, cpus, gres, time], ran.err
    assert f'--shard "$SLURM_ARRAY_TASK_ID/{array[2:]}"' in ran.out
    assert ("--gpus=all" in ran.out) == bool(gres)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--slurm-script --gpus 0,1", "how many each shard gets"),
        ("--slurm-script --gpus 1 --jobs 2", "does not fit"),
        ("--slurm-script --time-limit 90", "from 10m"),
        ("--slurm-script --time-limit soon", "takes a duration"),
        ("--slurm-script --shard 2/8", "--shards N"),
        ("--slurm-script --ray auto", "takes no"),
        ("--slurm-script --max-total-cost 0", "above 0"),
        ("--slurm-script -o nowhere/job.sh", "does not exist"),
        ("--shards 4", "go with --slurm-script"),
    ],
)
def test_a_wrong_option_writes_and_runs_nothing(task, store, cli, options, message):
    ran = cli("sweep", write_sweep(task.parent), *options.split())
    assert (ran.status, ran.out, message in ran.err, store.exists()) == (2, "", True, False)
