"""Replays the runs in `played/`, whose replies are model-written, from the prompts alone.

`tests/relay.py` recorded each on a built-in task. Nothing is trained again: each step gets the
outcome on record, so that the strategy makes the same choices on any machine.
"""

import json
from pathlib import Path

import pytest
from relay import NOTICE, logged

from fmlbench import open_lab
from fmlbench.agents.loading.registry import find_agent
from fmlbench.evaluation.scoring import Outcome, Verdict
from fmlbench.evaluation.stages import StageEvaluator

from model_server import ModelServer
from support import edit_task, write_task

PLAYED = sorted((Path(__file__).parent / "played").glob("*.json"))


def task_with_the_files_of(played, folder):
    task = played["task"]
    write_task(folder, task["goal"], files={f"repo/{p}": t for p, t in task["files"].items()})
    keys = [f"{key} = {json.dumps(task[key])}" for key in ("editable", "protected", "suggested")]
    edit_task(folder, 'editable = ["model.py", "extra/*.py"]', "\n".join(keys))
    return folder


def test_three_strategies_have_been_played():
    assert len({json.loads(path.read_text())["agent"] for path in PLAYED}) >= 3


@pytest.mark.parametrize("path", PLAYED, ids=lambda path: path.stem)
def test_a_models_replies_give_the_same_code_and_lose_no_step(path, tmp_path, monkeypatch):
    played = json.loads(path.read_text())
    outcomes = {0: ("ok", played["baseline"])}
    outcomes |= {step["step"]: (step["status"], step["val_score"]) for step in played["steps"]}

    def evaluate(_, request):
        status, score = outcomes[request.step]
        verdict = Verdict(status, score=score, metrics={} if score is None else {"score": score})
        return Outcome(verdict, verdict, "", 1)

    monkeypatch.setattr(StageEvaluator, "evaluate", evaluate)
    task = task_with_the_files_of(played, tmp_path / "toy")
    with ModelServer() as server:
        server.script = list(played["replies"])
        options = {"model": "local-model", "base_url": server.url, "sandbox": "none"}
        with open_lab(task, steps=5, seed=0, **options) as lab:
            find_agent(played["agent"]).search(lab)
    assert played["notice"] == NOTICE
    assert logged() == {key: played[key] for key in ("baseline", "steps", "calls")}
    assert [step.status != "rejected" for step in lab.steps] == [True] * 5
