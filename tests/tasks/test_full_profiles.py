"""Every `full` profile runs, for a few iterations. Slow, so it is run by hand."""

import numpy as np
import pytest
from PIL import Image

from fmlbench import open_lab

from support import column


@pytest.fixture
def mini_imagenet(tmp_path, monkeypatch):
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


def test_a_trial_of_the_full_baseline_is_scored(built_in, mini_imagenet, monkeypatch):
    monkeypatch.setenv("FMLBENCH_TRIAL", "1")
    with open_lab(built_in.name, profile="full", steps=0) as lab:
        assert lab.baseline.valid, f"{lab.baseline.reason}\n{lab.baseline.output}"

    assert column("SELECT baseline_test IS NOT NULL FROM runs") == [True]
