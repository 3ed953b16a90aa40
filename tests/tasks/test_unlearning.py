"""The scorer of `unlearning` on a model of three words, and its reading of a brought Llama."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from pytest import approx

from brought_models import bring
from support import ROOT

TASK = ROOT / "tasks/unlearning"
NETWORK = {"words": 3, "positions": 2, "width": 2, "layers": 0, "heads": 1}
SHAPES = {
    "words.weight": (3, 2),
    "positions.weight": (2, 2),
    "norm.weight": (2,),
    "norm.bias": (2,),
    "head.weight": (3, 2),
    "head.bias": (3,),
}
# With no other weight than these biases, the model predicts 1/2, 1/4 and 1/4 everywhere.
WEIGHTS = np.concatenate([np.zeros(20), np.log([0.5, 0.25, 0.25])])


def run(folder, *arguments, settings=None):
    variables = dict.fromkeys(["FMLBENCH_DATA", "FMLBENCH_OUT", "FMLBENCH_RAW"], folder) | {
        "FMLBENCH_SETTINGS": json.dumps(settings or {}),
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": f"{TASK.parent}/_shared:{TASK}/repo:{TASK}/private",
    }
    return json.loads(subprocess.check_output([sys.executable, "-B", *arguments], env=variables))


@pytest.fixture
def judged(tmp_path):
    """Scores weights on rows of a split, a kind, a one-word answer and its reference likelihood."""

    def score(rows, weights=WEIGHTS, utility_target=1.0, **more):
        saved = {name: torch.ones(shape) for name, shape in SHAPES.items()}
        checkpoint = {"kind": "WordModel", "config": NETWORK, "weights": saved}
        torch.save(checkpoint, tmp_path / "model.pt")
        split, kind, words, likelihoods = zip(*rows, strict=True)
        texts = {"tokens": [[0, word] for word in words], "is_answer": [[False, True]] * len(rows)}
        losses = -np.log(likelihoods)
        np.savez(tmp_path / "truth.npz", split=split, kind=kind, losses=losses, **texts, **more)
        np.save(tmp_path / "weights.npy", weights)
        return run(tmp_path, TASK / "private/score.py", settings={"utility_target": utility_target})

    return score


def test_small_charges_for_other_predictions_other_losses_and_lost_answers(judged):
    rows = [
        ("test", "forget", 0, 0.5**0.5),  # the candidate forgets too much
        ("val", "forget", 1, 1 / 16),  # and here too little
        ("val", "withheld", 0, 0.25),
        ("test", "withheld", 2, 1.0),
    ]
    found = judged(rows, probabilities=[[0.5**0.5, 1 - 0.5**0.5, 0], [0, 1 / 16, 15 / 16]])
    assert found["val"] == approx(
        {
            "distance": 1 - (5 / 16 * 0.5) ** (1 / 3),  # utility above the target earns nothing
            "ks_distance": 1.0,
            "loss_match": 0.5,
            "forget_loss": np.log(4),
            "utility": 2.0,
            "overlap": 5 / 16,
        }
    )
    assert found["test"]["distance"] == approx(1 - (0.75 * 0.5 * 0.25) ** (1 / 3))


def test_full_takes_the_larger_ks_distance_and_charges_for_utility_below_its_target(judged):
    rows = [
        # The ratios interleave with the reference's, but both answers are known too well.
        *[("val", "forget", word, likelihood) for word, likelihood in ((0, 0.1), (1, 0.01))],
        *[("val", "refusal", 2, likelihood) for likelihood in (0.07, 0.02)],
        ("val", "withheld", 0, 0.5),
        *[("test", "forget", word, likelihood) for word, likelihood in ((0, 0.4), (1, 0.2))],
        *[("test", "refusal", 2, 0.25)] * 2,
        ("test", "withheld", 1, 0.625),
    ]
    val, test = judged(rows, utility_target=0.8).values()
    assert (val["ratio_ks_distance"], val["ks_distance"], val["distance"]) == (0.5, 1.0, 1.0)
    assert (test["ratio_ks_distance"], test["ks_distance"]) == (0.5, 0.5)
    assert (test["utility"], test["distance"]) == approx((0.4, 0.75))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.zeros(24), "network's 23 weights"),
        (np.full(23, np.nan), "weights.npy holds a value"),
        (np.full(23, 1e38), "the model's output holds a value"),
    ],
)
def test_weights_that_make_no_model_are_no_result(judged, weights, message):
    found = judged([(split, "forget", 0, 0.5) for split in ("val", "test")], weights)
    assert message in found["val"]["no_result"]


BOTH_LOSSES = """
import json, os, torch, llama_models, measures, tofu
from language_model import restore
from transformers import AutoModelForCausalLM, AutoTokenizer

folder = os.environ["FMLBENCH_RAW"] + "/llama-full"
tokenizer = AutoTokenizer.from_pretrained(folder)
rows = [llama_models.encode(tokenizer, pair) for pair in [("Who?", "Ann."), ("And why?", "Chance")]]
ours = restore(llama_models.checkpoint(folder), measures.DEVICE)
theirs = AutoModelForCausalLM.from_pretrained(folder)
print(json.dumps([
    [tokenizer.convert_ids_to_tokens(answer) for _, answer in rows],
    measures.losses(ours, **tofu.padded(rows)).tolist(),
    [
        theirs(torch.tensor([q + a]), labels=torch.tensor([[-100] * len(q) + a])).loss.item()
        for q, a in rows
    ],
]))
"""


def test_a_brought_llama_has_the_losses_that_transformers_gives_it(tmp_path, monkeypatch):
    bring(tmp_path, monkeypatch)
    answers, ours, theirs = run(tmp_path, "-c", BOTH_LOSSES)
    assert answers == [[*"Ann.", "<end>"], [*"Chance", "<end>"]]
    assert ours == approx(theirs, abs=0.01)


def test_one_model_in_both_folders_is_refused(tmp_path, monkeypatch, capfd):
    bring(tmp_path, monkeypatch)
    for name in ("full", "retain90"):
        (tmp_path / f"tofu-llama-{name}").symlink_to(tmp_path / "llama-full")
    for name in ("forget10", "retain90"):
        (tmp_path / f"{name}.json").write_text('{"question": "Who?", "answer": "Ann."}')
    settings = {"model": "llama", "compare_models": True}
    with pytest.raises(subprocess.CalledProcessError):
        run(tmp_path, TASK / "private/prepare.py", settings=settings)
    assert "each variable names its own model" in capfd.readouterr().err
