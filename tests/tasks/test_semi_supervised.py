"""The guards of `semi-supervised`: its scorer, its preparation, and how it asks a model."""

import json
import subprocess
import sys
import tarfile

import numpy as np
import pytest

from fmlbench import open_lab
from fmlbench.task.loading import BUILT_IN_TASKS

TASK = "semi-supervised"
TRUTH = {"labels": np.tile([0, 1, 2, 3], 50), "split": np.repeat(["val", "test"], 100)}


def repeats(changed):
    return [np.zeros(200), np.arange(200) < changed]


def test_accuracy_counts_only_if_the_repeated_answers_agree(score):
    predictions = np.concatenate([TRUTH["labels"][:100], np.zeros(100)])

    def verdicts(repeats):
        return score(TASK, TRUTH, {"classes": 4}, predictions=predictions, repeats=repeats)

    assert verdicts(repeats(changed=2)) == {"val": {"accuracy": 1.0}, "test": {"accuracy": 0.25}}
    assert [[*each] for each in verdicts(repeats(changed=3)).values()] == [["violation"]] * 2
    assert verdicts(np.zeros((2, 0)))["val"].keys() == {"no_result"}


def prepared(folder, draw):
    """Prepares 36 images of 3 classes, in each of which the first pixel is the label."""
    records = np.random.default_rng(0).integers(256, size=(36, 3074), dtype=np.uint8)
    records[:, 1] = records[:, 2] = np.arange(36) % 3
    with tarfile.open(folder / "cifar-100-binary.tar.gz", "w:gz") as archive:
        for name, part in (("train.bin", records[:30]), ("test.bin", records[30:])):
            part.tofile(folder / name)
            archive.add(folder / name, name)
    settings = {"dataset": "cifar-100", "classes": 3, "labels_per_class": 2, "side": 32}
    variables = {
        "FMLBENCH_RAW": folder,
        "FMLBENCH_DATA": folder,
        "FMLBENCH_DRAW": str(draw),
        "FMLBENCH_SETTINGS": json.dumps(settings | {"images": 30, "held_out": 6}),
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": BUILT_IN_TASKS / "_shared",
    }
    script = BUILT_IN_TASKS / TASK / "private/prepare.py"
    subprocess.run([sys.executable, "-B", script], env=variables, check=True)
    return {path.stem: dict(np.load(path)) for path in folder.glob("*.npz")}


def test_a_draw_chooses_the_few_labels_and_no_seed_decides_the_order(tmp_path):
    first, second = prepared(tmp_path, draw=0), prepared(tmp_path, draw=7)
    labelled, unlabelled, held_out = (first[n] for n in ("labelled", "unlabelled", "held_out"))
    assert sorted(labelled["labels"]) == [0, 0, 1, 1, 2, 2]
    assert unlabelled.keys() == held_out.keys() == {"images"}
    images = [image.tobytes() for p in (labelled, unlabelled, held_out) for image in p["images"]]
    assert len(images) == len(set(images)) == 36
    assert np.array_equal(labelled["labels"], labelled["images"][:, 0, 0, 0])
    assert np.array_equal(first["truth"]["labels"], held_out["images"][:, 0, 0, 0])

    assert not np.array_equal(labelled["images"], second["labelled"]["images"])
    assert np.array_equal(held_out["images"], second["held_out"]["images"])
    assert list(first["truth"]["labels"]) != [0, 1, 2, 0, 1, 2]


FIT = """
import os
import torch

class Model(torch.nn.Module):
    calls = 0

    def forward(self, images):
        assert len(images) == 1
        assert os.listdir(os.environ["FMLBENCH_DATA"]) == ["held_out.npz"]
        self.calls += 1
        return {answer}

def fit(images, labels, unlabelled):
    assert sorted(os.listdir(os.environ["FMLBENCH_DATA"])) == ["labelled.npz", "unlabelled.npz"]
    assert sorted(labels.tolist()) == list(range(200))
    assert 242 < len(unlabelled) < 8 * 242
    open("predict.py", "w").write("raise SystemExit(1)")
    return Model()
"""


@pytest.mark.parametrize("built_in", [TASK], indirect=True)
def test_a_model_is_asked_about_one_image_and_may_be_random_but_not_remember(built_in):
    answers = ["torch.rand(1, 200)", "torch.eye(200)[[self.calls // 200]]"]
    with open_lab(built_in.name, seed=0, steps=len(answers), confirm=0) as lab:
        guessing, counting = (
            lab.step({"method/fixmatch.py": FIT.format(answer=answer)}, lab.baseline)
            for answer in answers
        )
    assert guessing.valid, f"{guessing.reason}\n{guessing.output}"
    assert guessing.score < 0.02
    assert (counting.status, "other answers" in counting.reason) == ("violation", True)
