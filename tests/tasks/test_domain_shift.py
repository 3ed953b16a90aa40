"""The scorer of `domain-shift`, and its preparation of a user's Office-Home."""

import hashlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fmlbench.errors import InputError
from fmlbench.task.data import RawData
from fmlbench.task.loading import BUILT_IN_TASKS, load_task

from brought_office_home import CLASSES, DOMAINS, WEIGHTS, write_photos

TASK = BUILT_IN_TASKS / "domain-shift"
TRUTH = {
    "labels": np.zeros(12, int),
    "unseen": np.tile([True] * 4 + [False] * 2, 2),
    "split": np.repeat(["val", "test"], 6),
}
LOGITS = np.eye(3)[[0, 1, 1, 2, 0, 0, 0, 0, 0, 1, 0, 2]]


def verdicts(score, alone):
    return score("domain-shift", TRUTH, {"classes": 3}, answers=np.concatenate([alone, LOGITS]))


def test_only_the_unseen_domain_counts(score):
    assert verdicts(score, LOGITS[-8:]) == {
        "val": {"accuracy": 0.25, "training_domains_accuracy": 1.0},
        "test": {"accuracy": 0.75, "training_domains_accuracy": 0.5},
    }


def test_answers_that_change_in_a_batch_are_a_violation(score):
    assert verdicts(score, LOGITS[-8:] + np.array([0.3, 0, 0]))["val"].keys() == {"violation"}


@pytest.fixture
def photos(tmp_path):
    write_photos(tmp_path / "office-home")
    (tmp_path / "resnet50").mkdir()
    (tmp_path / "resnet50" / WEIGHTS).write_bytes(b"weights")
    return tmp_path / "office-home"


def prepare(photos, draw=0):
    """Prepares `full` at a small size. Returns the folder of the data, and any complaint."""
    settings = load_task(TASK).spec.profiles["full"].settings
    settings = settings | {"side": 4, "weights_sha256": hashlib.sha256(b"weights").hexdigest()}
    data = Path(tempfile.mkdtemp(dir=photos.parent))
    variables = {
        "FMLBENCH_RAW": photos.parent,
        "FMLBENCH_DATA": data,
        "FMLBENCH_DRAW": str(draw),
        "FMLBENCH_SETTINGS": json.dumps(settings),
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": BUILT_IN_TASKS / "_shared",
    }
    command = [sys.executable, "-B", TASK / "private/prepare.py"]
    return data, subprocess.run(command, env=variables, capture_output=True, text=True).stderr


def test_training_gets_no_art_and_no_held_out_image(photos):
    for red, domain in enumerate(DOMAINS):
        for green, name in enumerate(CLASSES):  # each picture's colour says what it is
            Image.new("RGB", (5, 6), (red, green, 0)).save(photos / domain / name / "1.png")
            (photos / domain / name / "00001.jpg").unlink()
    data, complaint = prepare(photos)
    assert complaint == ""
    train, held_out, truth = (
        dict(np.load(data / f"{part}.npz")) for part in ("train", "held_out", "truth")
    )
    trained, asked = train["images"][:, :2, 0, 0], held_out["images"][:, :2, 0, 0]

    assert list(held_out) == ["images"]
    assert len(np.unique([*trained, *asked], axis=0)) == len(trained) + len(asked) == 4 * 65
    assert (trained[:, 0] - 1).tolist() == train["domains"].tolist() == sorted([0, 1, 2] * 52)
    assert trained[:, 1].tolist() == train["labels"].tolist()
    assert asked[:, 1].tolist() == truth["labels"].tolist()
    assert (asked[:, 0] == 0).tolist() == truth["unseen"].tolist()
    assert (truth["split"][truth["unseen"]] == "val").sum() == 20
    assert 0 < truth["unseen"][:39].sum() < 39  # the domains arrive mixed
    with np.load(prepare(photos, draw=1)[0] / "truth.npz") as other:
        assert other["labels"].tolist() != truth["labels"].tolist()


def test_each_fault_in_what_the_user_brings_is_named(photos):
    (photos / "Art/Object_01").rename(photos / "Art/Easel")
    assert "has the class Easel" in prepare(photos)[1]
    (photos / "Art/Easel/00001.jpg").unlink()
    assert "Easel has no images" in prepare(photos)[1]
    (photos / "Product/train").mkdir()
    assert "Product has 66 folders" in prepare(photos)[1]
    (photos.parent / "resnet50" / WEIGHTS).write_bytes(b"stronger weights")
    assert "must have the SHA-256" in prepare(photos)[1]


def test_domains_that_are_packed_as_train_and_val_are_refused(photos, monkeypatch):
    monkeypatch.setenv("FMLBENCH_OFFICE_HOME", str(photos))
    monkeypatch.setenv("FMLBENCH_RESNET50", str(photos.parent / "resnet50"))
    spec = load_task(TASK).spec
    assert RawData(spec, "full").folders["office-home"] == photos
    for domain in DOMAINS:
        (photos / domain).rename(photos / "train")
        (photos / domain / "val").mkdir(parents=True)
        (photos / "train").rename(photos / domain / "train")
    with pytest.raises(InputError, match=r"has nothing at Art/Alarm_Clock.*Dassl"):
        RawData(spec, "full")
