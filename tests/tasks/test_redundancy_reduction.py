"""The guards of `redundancy-reduction`, on tiny inputs."""

import io
import json
import subprocess
import sys
import tarfile

import numpy as np
import pytest

from support import ROOT

TASK, CLASSES, ALONE = "redundancy-reduction", 12, 8
LABELS = np.arange(360) % CLASSES
SPLITS = np.repeat(["train", "val", "test"], 120)
ONE_HOT = np.eye(CLASSES)[LABELS]


@pytest.fixture
def judged(score):
    """Scores features, laid out as `embed.py` does: the answers to single images come first."""

    def run(features, alone=None):
        written = np.concatenate([features[-ALONE:] if alone is None else alone, features])
        settings = {"classes": CLASSES, "max_features": CLASSES}
        return score(TASK, {"labels": LABELS, "split": SPLITS}, settings, features=written)

    return run


def test_the_probe_learns_the_profiles_classes_from_training_rows_alone(judged):
    shifted = np.where((SPLITS == "test")[:, None], np.roll(ONE_HOT, 1, axis=1), ONE_HOT)
    assert judged(shifted) == {"val": {"accuracy": 1.0}, "test": {"accuracy": 0.0}}


def test_collapsed_features_score_as_chance(judged):
    assert judged(np.ones((360, 3)))["val"] == {"accuracy": 1 / CLASSES}


def test_one_feature_too_many_is_a_violation(judged):
    verdict = judged(np.column_stack([ONE_HOT, LABELS]))["val"]
    assert verdict == {"violation": "there are more than 12 features an image"}


def test_features_that_depend_on_the_batch_are_a_violation_but_rounding_is_not(judged):
    assert "alone" in judged(ONE_HOT, alone=ONE_HOT[-ALONE:] / 2)["val"]["violation"]
    assert judged(ONE_HOT, alone=ONE_HOT[-ALONE:] + 1e-3)["val"] == {"accuracy": 1.0}


@pytest.mark.parametrize(
    "features",
    [np.ones((360, 2, 12)), ONE_HOT[1:], ONE_HOT * np.nan],
    ids=["a third axis", "a missing row", "not finite"],
)
def test_malformed_features_are_no_result(judged, features):
    assert judged(features)["val"].keys() == {"no_result"}


def prepare(folder, draw):
    """Prepares 60 images, each of which has its label in every pixel. Returns the three parts."""
    records = np.repeat(np.arange(60, dtype=np.uint8), 2 + 3 * 32 * 32).tobytes()
    with tarfile.open(folder / "cifar-100-binary.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("train.bin")
        member.size = len(records)
        archive.addfile(member, io.BytesIO(records))
    variables = {
        "FMLBENCH_RAW": folder,
        "FMLBENCH_DATA": folder,
        "FMLBENCH_DRAW": str(draw),
        "FMLBENCH_SETTINGS": json.dumps({"classes": 100, "images": 40, "held_out": 20, "side": 2}),
        "PYTHONPATH": ROOT / "tasks/_shared",
    }
    script = ROOT / "tasks" / TASK / "private/prepare.py"
    subprocess.check_call([sys.executable, "-B", script], env=variables)
    return [dict(np.load(folder / f"{part}.npz")) for part in ("train", "held_out", "truth")]


def test_stages_get_no_label_and_training_gets_no_held_out_image(tmp_path):
    train, mixed, truth = prepare(tmp_path, draw=0)
    assert train.keys() == mixed.keys() == {"images"}
    assert mixed["images"][:, 0, 0, 0].tolist() == truth["labels"].tolist() != list(range(60))
    assert set(train["images"].flat) == set(truth["labels"][truth["split"] == "train"])
    assert [np.sum(truth["split"] == name) for name in ("train", "val", "test")] == [40, 6, 14]


def test_a_draw_decides_which_images_are_for_training(tmp_path):
    first, again, other = (set(prepare(tmp_path, draw)[0]["images"].flat) for draw in (0, 0, 7))
    assert first == again != other
