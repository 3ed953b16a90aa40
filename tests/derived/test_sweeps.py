"""A sweep whose `steps` grew, or whose scorer was mended."""

import os

import pytest
from sweep.grids import results, write_sweep

import fmlbench

from support import column, edit_task, model, rows, write_task


def test_a_sweep_extends_its_runs_when_asked_and_otherwise_says_what_that_would_save(
    task, tmp_path, cli
):
    entry = [{"agent": "mine.py", "set": {"usd": 0.5}}]
    assert cli("sweep", write_sweep(tmp_path, entry=entry, rounds=2, steps=2)).status == 0
    file = write_sweep(tmp_path, entry=entry, rounds=2, steps=3)

    afresh = cli("sweep", file, "--dry-run", "--no-measure", "--format=json")
    assert "--extend would continue the store's shorter ones, and save 4 steps and $2" in afresh.err
    extending = cli("sweep", file, "--dry-run", "--no-measure", "--format=json", "--extend")
    assert [ran.json[0]["steps_left"] for ran in (afresh, extending)] == [6, 2]

    assert cli("sweep", file, "--extend").status == cli("sweep", file).status == 0
    assert column("SELECT sum(cost_usd) FROM llm_calls") == [3]
    assert rows("SELECT runs, budget, missing FROM leaderboard") == [
        {"runs": 2, "budget": "3 steps", "missing": 0}
    ]
    assert cli("sweep", file, "--store", tmp_path / "plain").status == 0
    assert [run for run in results() if len(run["steps"]) == 3] == results(tmp_path / "plain")


def test_neither_a_fork_nor_a_run_that_the_sweep_needs_is_taken(task, tmp_path, cli):
    assert cli("sweep", write_sweep(tmp_path, steps=1)).status == 0
    assert cli("fork", "latest", "--step=1", "--steps=2").status == 0
    entry = [{"agent": "mine.py", "steps": steps} for steps in (1, 2)]
    assert cli("sweep", write_sweep(tmp_path, entry=entry), "--extend").status == 0
    assert column("SELECT count(*) FROM runs WHERE extended_from IS NULL") == [3]


def test_rescored_runs_fill_the_cells_of_a_new_version(task, tmp_path, cli):
    file = write_sweep(tmp_path, rounds=2, steps=1, study="my study")
    assert cli("sweep", file).status == 0
    scorer = task / "private/score.py"
    scorer.write_text(scorer.read_text().replace('"score": v', '"score": v / 2'))
    advice = cli("sweep", file, "--dry-run", "--no-measure").err
    assert "`fmlbench rescore --study 'my study'`" in advice

    assert cli("rescore", "--study=my study").status == 0
    assert "No finished run" in cli("rescore", "--study=my study").err
    assert "2 done" in cli("sweep", file, "--dry-run", "--no-measure").err
    assert column("SELECT 'rescored' IN marks FROM leaderboard") == [True]


def test_an_unfinished_run_is_extended_and_then_not_resumed(task, tmp_path, cli):
    agent = (
        "import os\ndef search(lab):\n    while lab.steps_left:\n        lab.step({})\n"
        "        if os.path.exists('stop'): raise KeyboardInterrupt\n"
    )
    file = write_sweep(tmp_path, {"mine.py": agent, "stop": ""}, steps=2)
    assert cli("sweep", file).status == 130
    (first,) = column("SELECT run_id FROM runs")
    (tmp_path / "stop").unlink()
    assert cli("sweep", write_sweep(tmp_path, {"mine.py": agent}), "--extend").status == 0

    assert "has been extended as run" in cli("resume", first).err
    with pytest.raises(fmlbench.InputError, match="has been extended as run"):
        fmlbench.open_lab(resume=first).__enter__()
    as_before = cli("sweep", write_sweep(tmp_path, {"mine.py": agent}, steps=2))
    assert (as_before.status, "has been extended as run" in as_before.err) == (1, True)
    assert column("SELECT step FROM steps WHERE NOT inherited ORDER BY step") == [1, 2, 3]


def test_a_stopped_rescoring_is_not_extended_and_goes_on_with_its_own_task(task, tmp_path, cli):
    other, stop = write_task(tmp_path / "other"), tmp_path / "stop"
    stops = f"import os\nif os.path.exists({str(stop)!r}): os.kill({os.getpid()}, 2)\n"
    edits = [model(0.6), model(0.7, before=stops), model(0.8)]
    step = f"lab.step({edits!r}[len(lab.steps)])"
    files = {"mine.py": f"def search(lab):\n    while lab.steps_left: {step}\n"}
    both = {"tasks": ["toy", "other"], "study": "s"}
    assert cli("sweep", write_sweep(tmp_path, files, steps=2, **both)).status == 0
    for folder in (task, other):
        edit_task(folder, "timeout = 60", "timeout = 61")
    stop.touch()
    assert cli("rescore", "--study=s", "--task", task, "--sandbox=none").status == 130
    stop.unlink()

    longer = write_sweep(tmp_path, files, steps=3, **both)
    assert "only partly rescored" in cli("sweep", longer, "--extend").err
    assert cli("rescore", "--study=s", "--task", other).status == 0
    rescored = "SELECT status FROM runs WHERE rescored_from IS NOT NULL ORDER BY task"
    assert column(rescored) == ["finished", "interrupted"]
