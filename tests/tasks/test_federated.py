"""The scorer of `federated`, and what its drivers let the server and the clients do."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

from fmlbench.execution.sandbox_choice import why_unavailable

from support import ROOT

REPO = ROOT / "tasks/federated/repo"
LIMIT = {"message_floats": 50}
TRUTH = {
    "labels": [0, 0, 1, 1] * 2,
    "split": ["val"] * 4 + ["test"] * 4,
    "counts": [[300, 0], [1, 3]],
}

CLIENT = """
import os, torch

def can_open(path, mode):
    try:
        open(path, mode).close()
    except PermissionError:
        return False
    return True

class Client:
    def __init__(self, images, labels):
        self.label, data = labels[0], os.environ["FMLBENCH_DATA"]
        self.reach = [
            can_open(__file__, "rb"),
            can_open(f"{data}/parties/client-0.npz", "rb"),
            can_open(f"/proc/{os.getppid()}/mem", "rb"),
            can_open("note", "wb"),
            can_open(os.environ["FMLBENCH_OUT"] + "/note", "wb"),
        ]

    def reply(self, message):
        return torch.tensor([len(message), self.label, *self.reach])
"""
SERVER = """
import torch

class Server:
    def __init__(self, sizes):
        self.message = torch.zeros(60)

    def broadcast(self):
        return self.message

    def aggregate(self, replies):
        self.message = torch.cat(replies)
"""


@pytest.fixture
def stage(tmp_path):
    """Runs a driver, with the given modules as `method`, on two clients with labels 7 and 8."""
    tree, data = tmp_path / "tree", tmp_path / "data"
    shutil.copytree(REPO, tree)
    shutil.copy(ROOT / "tasks/_shared/repo/experiment.py", tree)
    (data / "parties").mkdir(parents=True)
    images = np.zeros((1, 3, 1, 1), np.uint8)
    for number in range(2):
        np.savez(data / f"parties/client-{number}", images=images, labels=[7 + number])
    np.savez(data / "parties/server", sizes=[1, 1])
    np.savez(data / "held_out", images=images.repeat(150, axis=0))
    variables = {
        "FMLBENCH_DATA": data,
        "FMLBENCH_OUT": tmp_path,
        "FMLBENCH_PROFILE": "small",
        "FMLBENCH_SEED": "0",
        "FMLBENCH_SETTINGS": json.dumps({"clients": 2, "rounds": 2, "side": 1}),
        "PATH": os.defpath,
        "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    }

    def run(script, **modules):
        for name, text in modules.items():
            (tree / f"method/{name}.py").write_text(text)
        command = [sys.executable, script]
        return subprocess.run(
            command, cwd=tree, env=variables, capture_output=True, text=True, check=False
        )

    return run


def test_clients_count_equally_and_classes_by_each_clients_mix(score):
    predictions = [0, 0, 1, 0, 1, 1, 1, 1]
    verdicts = score("federated", TRUTH, LIMIT, predictions=predictions, record=[50, 1])
    assert verdicts["val"] == {
        "accuracy": approx((1 + 0.625) / 2),
        "worst_client_accuracy": 0.625,
        "balanced_accuracy": 0.75,
        "longest_message": 50,
        "confined": 1,
    }
    assert verdicts["test"]["accuracy"] == approx((0 + 0.75) / 2)


@pytest.mark.parametrize(
    ("record", "verdict"), [([51, 1], "violation"), ([np.nan, 1], "no_result"), ([], "no_result")]
)
def test_a_long_message_or_a_damaged_record_earns_no_score(score, record, verdict):
    verdicts = score("federated", TRUTH, LIMIT, predictions=TRUTH["labels"], record=record)
    assert verdict in verdicts["val"]
    assert verdict in verdicts["test"]


def test_a_client_has_its_own_data_and_reaches_only_the_code(stage, tmp_path):
    if why := why_unavailable("landlock"):
        pytest.skip(why)
    done = stage("train.py", client=CLIENT, server=SERVER)
    assert done.returncode == 0, done.stderr
    replies = np.fromfile(tmp_path / "model.bin", np.float32).reshape(2, -1)
    assert replies.tolist() == [[14, label, 1, 0, 0, 0, 0] for label in (7, 8)]
    assert np.load(tmp_path / "record.npy").tolist() == [60, 1]


def test_data_that_stays_within_reach_is_not_called_confined(tmp_path):
    code = "import confinement, sys; print(confinement.confine(sys.argv[1]))"
    variables = {"PYTHONPATH": f"{REPO}:{tmp_path}"}
    printed = subprocess.check_output([sys.executable, "-B", "-c", code, tmp_path], env=variables)
    assert printed == b"False\n"


def test_answers_cannot_wait_for_a_later_batch(stage, tmp_path):
    (tmp_path / "model.bin").write_bytes(b"")
    network = "import torch\nclassifier = lambda _: lambda x: torch.ones(150 * (len(x) < 100), 10)"
    assert "one row of logits for each image" in stage("predict.py", network=network).stderr
    assert not (tmp_path / "predictions.npy").exists()
