"""Runs that are made from others must not move anybody's figures."""

import json

import pytest

import fmlbench

from support import column, rows, write_files, write_task

AGENT = """\
import os
DEFAULTS = {"gain": 0.0}

def search(lab):
    while lab.steps_left:
        lab.record_usage(model="m", input_tokens=1, output_tokens=1, cost_usd=0.25)
        score = float(os.environ.get("LUCK", 0.6)) + lab.params["gain"]
        lab.step({"model.py": f"VAL = TEST = {score}"})
"""


@pytest.fixture
def run(task, tmp_path):
    write_files(tmp_path, {"mine.py": AGENT})
    return lambda on=task, **more: fmlbench.run(on, "mine.py", steps=1, sandbox="none", **more)[0]


def test_forks_keep_the_board_s_tasks_and_their_sources_apart(run, tmp_path, cli):
    sources = [run(), run(params={"gain": 0.2})]
    other = write_task(tmp_path / "other")
    run(other), run(other, params={"gain": 0.2})
    for source in sources:
        assert cli("fork", source, "--step=1", "--steps=2", "--agent=random-search").status == 0
    assert column("SELECT DISTINCT (state, on_board) = ('finished', true) FROM entries") == [True]
    assert len(rows("FROM leaderboard WHERE 'forked' IN marks")) == 2
    assert "still counts" in cli("exclude", sources[0], "--why=a test").err


def test_extending_neither_promotes_a_repeat_nor_counts_a_run_twice(run, cli, monkeypatch):
    first = run()
    monkeypatch.setenv("LUCK", "0.9")
    repeat = run()
    monkeypatch.delenv("LUCK")
    assert cli("extend", first, "--steps=2").status == 0
    assert column("SELECT state FROM entries WHERE run_id = ?", repeat) == ["repeated"]
    assert "Exclude both" in cli("exclude", first, "--why=a test").err


def test_a_later_confirmation_is_inherited_and_a_trajectory_totals_its_own_calls(
    run, tmp_path, cli
):
    first = run()
    assert cli("confirm", first, "--seeds=2", "--sandbox=none").status == 0
    assert cli("extend", first, "--steps=2").status == 0
    assert column("SELECT count(DISTINCT ts) FROM confirmations") == [2]
    assert column("SELECT confirmed_improvement FROM leaderboard") == [pytest.approx(0.2)]
    assert cli("export", "atif", "--format=atif").status == 0
    documents = [json.loads(file.read_text()) for file in tmp_path.glob("atif/*.json")]
    assert sum(each["final_metrics"]["total_cost_usd"] for each in documents) == 0.5
