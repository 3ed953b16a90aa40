"""Every `full` profile and its reference edit run, for a few iterations. It is run by hand."""

import numpy as np
from PIL import Image

from fmlbench import open_lab
from fmlbench.task.patches import patched

import brought_models
import brought_office_home
from support import column


def bring_mini_imagenet(tmp_path, monkeypatch):
    """Noise in the layout of Mini-ImageNet, which may not be passed on."""
    root, random = tmp_path / "mini-imagenet", np.random.default_rng(0)
    for first, split in ((0, "train"), (5, "val"), (10, "test")):
        for number in range(first, first + 5):
            folder = root / split / f"n{number:08}"
            folder.mkdir(parents=True)
            for name in ("a", "b"):
                pixels = random.integers(256, size=(96, 120, 3), dtype=np.uint8)
                Image.fromarray(pixels).save(folder / f"{name}.jpg")
    monkeypatch.setenv("FMLBENCH_MINI_IMAGENET", str(root))


STAND_INS = {
    "data-efficiency": bring_mini_imagenet,
    "domain-shift": brought_office_home.bring,
    "unlearning": brought_models.bring,
}


def test_a_trial_of_the_baseline_and_of_the_reference_edit_is_scored(
    built_in, tmp_path, monkeypatch
):
    monkeypatch.setenv("FMLBENCH_TRIAL", "1")
    if bring := STAND_INS.get(built_in.name):
        bring(tmp_path, monkeypatch)
    with open_lab(built_in.name, profile="full", steps=1, confirm=0) as lab:
        baseline = lab.baseline
        edited = lab.step(patched(baseline.files, built_in / "private/reference.patch"), baseline)

    for step in (baseline, edited):
        assert step.valid, f"{step.reason}\n{step.output}"
    assert column("SELECT test_score IS NOT NULL FROM steps_and_baselines") == [True, True]
