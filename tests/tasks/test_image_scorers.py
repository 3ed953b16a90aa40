"""The scorers of the tasks on images, given tiny truths and what a candidate could write."""

import json
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

from fmlbench.task.loading import load_task

from support import ROOT

TASKS = ROOT / "tasks"


@pytest.fixture
def score(tmp_path):
    def run(task, truth, settings=None, **outputs):
        np.savez(tmp_path / "truth.npz", **truth)
        for name, array in outputs.items():
            np.save(tmp_path / f"{name}.npy", array)
        variables = {
            "FMLBENCH_DATA": tmp_path,
            "FMLBENCH_OUT": tmp_path,
            "FMLBENCH_SETTINGS": json.dumps(settings or {}),
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONPATH": TASKS / "_shared",
        }
        script = TASKS / task / "private/score.py"
        return json.loads(subprocess.check_output([sys.executable, "-B", script], env=variables))

    return run


def in_both_splits(**columns):
    rows = len(columns["labels"])
    doubled = {name: np.tile(column, 2) for name, column in columns.items()}
    return doubled | {"split": np.repeat(["val", "test"], rows)}


def test_an_unusable_output_is_no_result_and_is_never_quoted(score, tmp_path):
    truth, path = in_both_splits(labels=[3, 4]), tmp_path / "predictions.npy"
    assert score("private-training", truth)["val"].keys() == {"no_result"}
    assert score("private-training", truth, predictions=[3, 4, 3, 0]) == {
        "val": {"accuracy": 1.0},
        "test": {"accuracy": 0.5},
    }
    whole = path.read_bytes()

    def refused(**outputs):
        verdict = score("private-training", truth, **outputs)["val"]
        return verdict.keys() == {"no_result"} and "777" not in verdict["no_result"]

    for output in ([777, 4, 3, 4], [np.nan] * 4, [3] * 777, ["777"] * 4, np.array([{}] * 4)):
        assert refused(predictions=output)
    for damaged in (b"", whole[:-1], whole.replace(b"(4,), }" + b" " * 9, b"(7777777777,), }")):
        path.write_bytes(damaged)
        assert refused()
    (tmp_path / "elsewhere").write_bytes(whole)
    path.unlink()
    path.symlink_to("elsewhere")
    assert refused()


def test_a_bad_test_row_does_not_show_in_validation(score):
    verdicts = score("private-training", in_both_splits(labels=[3, 4]), predictions=[3, 4, 3, -1])
    assert verdicts["val"] == {"accuracy": 1.0}
    assert verdicts["test"].keys() == {"no_result"}


def test_the_unseen_environment_counts_only_above_the_floor_in_the_others(score):
    truth = in_both_splits(labels=[0, 1, 0, 1], unseen=[True, True, False, False])
    answers = [0, 0, 0, 1, 0, 1, 1, 1]
    verdicts = score("generalization", truth, {"accuracy_floor": 0.65}, predictions=answers)
    assert verdicts["val"] == {"accuracy": 0.5, "training_environments_accuracy": 1.0}
    assert "0.5000 is below the floor of 0.65" in verdicts["test"]["violation"]


def test_every_context_weighs_the_same(score):
    truth = in_both_splits(labels=[0, 0, 0, 0, 2, 4, 6, 8])
    assert score("continual-learning", truth, predictions=[0] * 16)["val"]["accuracy"] == 0.2


def test_the_defence_score_is_a_mean_over_triggers_of_harmonic_means(score):
    truth = in_both_splits(labels=[9] * 6, triggers=[-1, -1, 0, 0, 1, 1])
    answers = [9, 9, 0, 9, 9, 5, 9, 5, 9, 9, 9, 9]
    verdicts = score("robustness", truth, {"accuracy_floor": 0.9}, predictions=answers)
    assert verdicts["val"]["defence_score"] == approx((2 / 3 + 1) / 2)
    assert verdicts["val"]["attack_success"] == 0.25
    assert "clean_accuracy" in verdicts["test"]["violation"]


def test_the_probe_learns_from_training_rows_of_bounded_width(score):
    labels, splits = np.arange(300) % 10, np.repeat(["train", "val", "test"], 100)
    features = np.eye(10)[np.where(splits == "test", (labels + 1) % 10, labels)] * 1e-20
    truth = {"labels": labels, "split": splits}
    assert score("representation", truth, {"max_features": 10}, features=features) == {
        "val": {"accuracy": 1.0},
        "test": {"accuracy": 0.0},
    }
    assert "violation" in score("representation", truth, {"max_features": 9})["val"]


def test_no_attack_is_blinded_by_flat_logits_or_by_training_on_everything(score):
    random = np.random.default_rng(0)
    splits = np.repeat(["population", "val", "test"], 1000)
    labels, halves = random.integers(10, size=3000), random.random((2, 3000)) < 0.5
    inside = splits == "population"
    members = np.array([halves[0], ~halves[0], halves[1], ~halves[1]]) & inside
    truth = {"labels": labels, "split": splits, "members": members}
    noise = random.normal(size=(4, 3000, 10))

    def attacked(remembered, scale=1.0):
        logits = scale * (noise + (1 + 9 * remembered[..., None]) * np.eye(10)[labels])
        return score("privacy", truth, {"accuracy_floor": 0.28}, logits=logits)["val"]

    assert attacked(np.zeros_like(members))["auc_gap"] < 0.05
    leaky = attacked(members)
    assert leaky["rmia_gap"] > 0.49
    assert attacked(members, scale=1e-12) == approx(leaky)
    everything = attacked(inside)
    assert everything["rmia_gap"] < 0.05
    assert everything["auc_gap"] > 0.49
    assert "violation" in attacked(members, scale=0.0)
    assert "no_result" in attacked(members, scale=1e300)


@pytest.mark.parametrize(("name", "users"), [("experiment.py", 7), ("allow_torchvision.py", 2)])
def test_the_image_tasks_share_one_copy_of_a_module_for_stages(name, users):
    tasks = [load_task(p.parent) for p in TASKS.glob("*/task.toml") if "-torch" in p.read_text()]
    places = [task.place(folder) / name for task in tasks for folder in task.spec.source.folders]
    found = [path for path in places if path.exists()]
    assert (len(found), len(set(found))) == (users, 1)
