"""A Mini-ImageNet folder that is not as the docs describe it gets a message that names the cure."""

import json
import subprocess
import sys

import pytest
from PIL import Image

from support import ROOT

SPLITS = ("train", "val", "test")


@pytest.fixture
def folder(tmp_path):
    for split in SPLITS:
        for number in range(5):
            (path := tmp_path / "mini-imagenet" / split / f"{split}{number}").mkdir(parents=True)
            Image.new("L", (30, 20)).save(path / "grey.JPEG")
            Image.new("CMYK", (9, 9)).save(path / "print.jpg")
            (path / "._print.jpg").write_text("what macOS leaves on a foreign disk")
    return tmp_path / "mini-imagenet"


def load(folder):
    code = "from image_classes import *; print({x.shape for x in mini_imagenet()['test']})"
    variables = {
        "FMLBENCH_RAW": folder.parent,
        "FMLBENCH_SETTINGS": json.dumps({"side": 12, "queries": 1}),
        "PYTHONPATH": f"{ROOT}/tasks/_shared:{ROOT}/tasks/data-efficiency/private",
    }
    done = subprocess.run([sys.executable, "-Bc", code], env=variables, capture_output=True)
    return (done.stdout + done.stderr).decode().strip()


def test_photos_of_any_size_and_mode_are_read(folder):
    assert load(folder) == "{(2, 3, 12, 12)}"


def test_each_fault_is_named(folder):
    (folder / "val/val0/print.jpg").write_bytes(b"cut short")
    assert "val0/print.jpg cannot be read" in load(folder)
    (folder / "val/val0/print.jpg").unlink()
    assert "val0 has 1 images, and an episode takes 2" in load(folder)
    (folder / "val/val0").rename(folder / "val/test1")
    assert "test1 is in two splits" in load(folder)
    (folder / "val").rename(folder / "validation")
    assert "must hold train/, val/ and test/" in load(folder)
