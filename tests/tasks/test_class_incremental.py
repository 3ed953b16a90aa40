"""The scorer of `class-incremental`, and what its trusted stages hand on, on tiny inputs."""

import io
import runpy
import sys

import numpy as np
import pytest
from pytest import approx

from support import ROOT

REPO = ROOT / "tasks/class-incremental/repo"
SETTINGS = {"asked_alone": 2, "exemplars": 4, "state_kb": 1}
LABELS = np.tile(np.arange(10), 2)
TRUTH = {"labels": LABELS, "split": np.repeat(["val", "test"], 10), "known": np.arange(5, 11)}


@pytest.fixture
def judge(score):
    """Scores the same answers in every phase. Only the third phase carries anything."""

    def run(answers, alone=None, carried=(4, 1000)):
        answers = np.concatenate([answers[-2:] if alone is None else alone, answers])
        files = {f"answers-{phase}": answers for phase in range(1, 7)}
        carried = [(0, 0), (0, 0), carried, (0, 0), (0, 0), (0, 0)]
        return score("class-incremental", TRUTH, SETTINGS, carried=carried, **files)

    return run


def test_each_phase_counts_the_classes_known_by_then(judge):
    verdicts = judge(np.concatenate([np.minimum(LABELS[:10], 4), LABELS[10:]]))
    assert verdicts["val"]["accuracy"] == approx(np.mean(5 / np.arange(5, 11)))
    assert verdicts["val"]["phase_6_accuracy"] == 0.5
    assert verdicts["val"]["final_accuracy_on_first_classes"] == 1
    assert verdicts["test"]["accuracy"] == 1
    assert "violation" not in verdicts["val"]


def test_each_broken_rule_is_a_violation(judge):
    assert "5 exemplars" in judge(LABELS, carried=(5, 1000))["val"]["violation"]
    assert "1.001 kB" in judge(LABELS, carried=(4, 1001))["val"]["violation"]
    assert "alone" in judge(LABELS, alone=[8, 0])["val"]["violation"]
    assert judge(LABELS[1:])["val"].keys() == {"no_result"}


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def hand_on(tmp_path, out, monkeypatch):
    """Runs a trusted stage. Phase N has three images of one pixel: 10 N, 10 N + 1 and 10 N + 2."""
    (tmp_path / "key.bin").write_bytes(bytes(range(32)))
    for phase in range(1, 7):
        images = 10 * phase + np.arange(3, dtype=np.uint8)
        np.savez(tmp_path / f"phase-{phase}.npz", images=images, labels=[phase] * 3)
    monkeypatch.setenv("FMLBENCH_DATA", str(tmp_path))
    monkeypatch.setenv("FMLBENCH_OUT", str(out))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(REPO)
    monkeypatch.syspath_prepend(ROOT / "tasks/_shared/handover_repo")
    stages = runpy.run_path(str(REPO / "hand_on.py"))
    del sys.modules["vault"], sys.modules["handover"]

    def run(action, phase, rows=()):
        if action == "keep":
            (out / "state.pt").write_text(f"the state of phase {phase}")
            np.save(out / "rows.npy", rows)
        stages[action](phase)
        return {path.name: path.read_bytes() for path in out.iterdir()}

    return run


def test_exemplars_come_from_the_data_and_nothing_else_is_handed_on(hand_on, out):
    hand_on("keep", 1, [2, 0])
    np.savez(out / "exemplars.npz", images=[98, 99], labels=[0, 0])
    (out / "aside").mkdir()
    left = hand_on("keep", 2, [3, 0])
    assert left.keys() == {"exemplars.npz", "state.pt", "vault.bin"}
    exemplars = np.load(io.BytesIO(left["exemplars.npz"]))
    assert (exemplars["images"].tolist(), exemplars["labels"].tolist()) == ([21, 12], [2, 1])
    assert b"the state" not in left["vault.bin"]


@pytest.mark.parametrize("rows", [[3], [-1], [0, 0], [0.5], [[0]], [True, False]])
def test_rows_that_name_no_images_are_refused(hand_on, rows):
    with pytest.raises(SystemExit, match="row numbers"):
        hand_on("keep", 1, rows)


def test_a_changed_or_earlier_vault_is_refused(hand_on, out):
    first = hand_on("keep", 1)["vault.bin"]
    second = hand_on("keep", 2)["vault.bin"]
    for content in (first, second + b"a note", b""):
        (out / "vault.bin").write_bytes(content)
        with pytest.raises(SystemExit, match="changed or removed"):
            hand_on("keep", 3)


def test_each_prediction_finds_its_own_state_alone(hand_on, out):
    for phase in range(1, 7):
        left = hand_on("keep", phase, range(phase))
    for phase in range(1, 7):
        assert left.keys() == {"state.pt", "vault.bin"}
        assert left["state.pt"].decode() == f"the state of phase {phase}"
        for name in ("state.pt", "notes", "carried.npy", "answers-1.npy"):
            (out / name).write_text("left by the learner")
        np.save(out / "answers.npy", [phase])
        left = hand_on("seal", phase)
    assert [np.load(out / f"answers-{n}.npy").item() for n in range(1, 7)] == [1, 2, 3, 4, 5, 6]
    assert np.load(out / "carried.npy").tolist() == [[n, 20] for n in range(1, 7)]
