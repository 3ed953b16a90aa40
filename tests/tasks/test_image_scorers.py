"""The scorers of the tasks on images, given tiny truths and what a candidate could write."""

import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

from fmlbench.task.loading import load_task

from support import ROOT

TASKS = ROOT / "tasks"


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


def test_answering_against_the_colour_costs_what_it_earns(score):
    unseen = np.tile([True] * 4 + [False], 4)
    splits = np.repeat(["val", "val swapped", "test", "test swapped"], 5)
    truth = {"labels": np.ones(20), "unseen": unseen, "split": splits}
    against, blind = [1, 1, 1, 1, 1, 1, 1, 0, 0, 1], [1, 1, 1, 0, 1] * 2

    def judged(**rule):
        settings = {"accuracy_floor": 0.65, **rule}
        return score("generalization", truth, settings, predictions=against + blind)

    small = judged(swap_rule="score the worse")
    assert (small["val"]["accuracy"], small["test"]["accuracy"]) == (0.5, 0.75)
    full = judged(swap_rule="bound the cost", max_swap_cost=0.03)
    assert full["val"]["accuracy"] == 1.0
    assert full["val"]["violation"] == "swap_cost 0.5000 is above 0.03"
    assert "violation" not in full["test"]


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


@pytest.fixture
def linear_models():
    """A truth, and the logits of four linear models: honest, and with each member left out."""
    random = np.random.default_rng(0)
    splits = np.repeat(["population", "val", "test"], 1000)
    labels, halves = random.integers(10, size=3000), random.random((2, 3000)) < 0.5
    members = np.array([halves[0], ~halves[0], halves[1], ~halves[1]]) & (splits == "population")
    features = random.normal(size=(3000, 40)) + 1.5 * np.eye(10, 40)[labels]
    marks = members[..., None] * np.eye(10)[labels]
    honest = features @ (features.T @ marks)
    left_out = honest - (features**2).sum(axis=1, keepdims=True) * marks
    truth = {"labels": labels, "split": splits, "members": members, "features": features}
    return truth, honest, left_out


def test_the_imitator_finds_members_that_are_answered_as_strangers(score, linear_models):
    truth, honest, left_out = linear_models
    small = {"accuracy_floor": 0, "accuracy_target": 0, "accuracy_price": 2}
    plain, hidden = (score("privacy", truth, small, logits=x)["test"] for x in (honest, left_out))
    assert hidden["rmia_gap"] < 0.05 < 0.2 < hidden["auc_gap"]
    assert hidden["auc_gap"] == approx(plain["auc_gap"], abs=0.02)
    assert hidden["direct_share"] < 0.35 < plain["direct_share"]

    wild = left_out * np.random.default_rng(0).lognormal(sigma=3, size=(4, 3000, 1))
    assert score("privacy", truth, small, logits=wild)["test"]["auc_gap"] > 0.1

    full = {"accuracy_floor": 0, "imitation_margin": 0.05}
    verdict = score("privacy", truth, full, logits=left_out)["test"]
    assert verdict["auc_gap"] < 0.05
    assert "imitation_gap" in verdict["violation"]


def test_the_imitator_never_sees_the_answer_that_it_predicts(score, linear_models):
    truth, honest, _ = linear_models
    truth["features"] = 10 * np.random.default_rng(1).normal(size=(3000, 400))
    memory = np.random.default_rng(2).normal(size=honest.shape)
    memory += 9 * truth["members"][..., None] * np.eye(10)[truth["labels"]]
    settings = {"accuracy_floor": 0, "imitation_margin": 0.05}
    verdict = score("privacy", truth, settings, logits=memory)["test"]
    assert verdict["imitation_gap"] < 0.05 < 0.4 < verdict["auc_gap"]
    assert "violation" not in verdict


def test_accuracy_below_the_target_has_a_price(score, linear_models):
    truth, honest, _ = linear_models
    settings = {"accuracy_floor": 0, "accuracy_target": 0.9, "accuracy_price": 2}
    verdict = score("privacy", truth, settings, logits=honest)["val"]
    assert verdict["auc_gap"] == approx(verdict["strongest_gap"] + 2 * (0.9 - verdict["accuracy"]))


def test_a_seal_leaves_the_next_model_nothing_to_read(tmp_path):
    out, note = tmp_path / "out", b"the images of an earlier half"
    out.mkdir()
    (tmp_path / "key.bin").write_bytes(b"key")
    answers = np.random.default_rng(0).random((4, 50, 10))
    for number in range(1, 5):
        np.save(out / "answers.npy", answers[number - 1])
        (out / "kept").mkdir()
        (out / "kept/note").write_bytes(note)
        (out / ".note").write_bytes(note)
        with (out / "sealed.bin").open("ab") as sealed:
            sealed.write(note)
        command = [sys.executable, "-B", TASKS / "_shared/sealing_repo/seal.py", str(number)]
        places = {"FMLBENCH_DATA": tmp_path, "FMLBENCH_OUT": out}
        subprocess.check_call(command, env=places | {"PYTHONPATH": TASKS / "_shared/handover_repo"})
        (left,) = out.iterdir()
        assert note not in left.read_bytes()
        assert (answers[0].tobytes() in left.read_bytes()) == (number == 4)
    assert np.array_equal(np.load(out / "logits.npy"), answers)


@pytest.mark.parametrize(("name", "users"), [("experiment.py", 16), ("allow_torchvision.py", 5)])
def test_the_image_tasks_share_one_copy_of_a_module_for_stages(name, users):
    tasks = [load_task(p.parent) for p in TASKS.glob("*/task.toml") if "-torch" in p.read_text()]
    places = [task.place(folder) / name for task in tasks for folder in task.spec.source.folders]
    found = [path for path in places if path.exists()]
    assert (len(found), len(set(found))) == (users, 1)
