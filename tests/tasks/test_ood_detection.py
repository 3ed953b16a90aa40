"""The scorer, the seal and the preparation of `ood-detection`, on tiny inputs."""

import io
import json
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from pytest import approx

from support import ROOT

TASK = ROOT / "tasks/ood-detection"
TRUTH = {
    "labels": np.tile([3, 4, -1, -1], 2),
    "split": np.repeat(["val", "test"], 4),
    "audited": np.array([5, 0, 2, 7]),
}
SCORES = np.array([4.0, 2.0, 2.0, 1.0, 1.0, 2.0, 3.0, 4.0])


def run(script, *arguments, **variables):
    env = {f"FMLBENCH_{name}": value for name, value in variables.items()}
    shared = TASK.parent / "_shared"
    env |= {"PYTHONPATH": f"{shared}:{shared}/handover_repo", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-B", TASK / script, *arguments], env=env, check=True)


@pytest.fixture
def judge(score):
    def verdicts(scores=SCORES, **changes):
        outputs = {"audit": scores[TRUTH["audited"]], "predictions": [3, 4, 0, 0] * 2} | changes
        return score("ood-detection", TRUTH, {"accuracy_floor": 0.6}, scores=scores, **outputs)

    return verdicts


def test_ties_count_half_and_a_reversed_order_earns_nothing(judge):
    assert judge() == {
        "val": {"auroc": 0.875, "accuracy": 1.0, "rank_shift": 0.0},
        "test": {"auroc": 0.0, "accuracy": 1.0, "rank_shift": 0.0},
    }


def test_the_floor_counts_the_familiar_images_of_one_split(judge):
    verdicts = judge(predictions=[3, 4, 77, 77, 3, 0, 0, 0])
    assert "violation" not in verdicts["val"]
    assert "0.5000 is below the floor of 0.6" in verdicts["test"]["violation"]


def test_a_changed_rank_is_a_violation_of_its_own_split_however_small_the_scores(judge):
    verdicts = judge(1 + 1e-12 * SCORES, audit=1 + 1e-12 * np.array([4.0, 4.0, 2.0, 4.0]))
    assert "violation" not in verdicts["val"]
    assert verdicts["test"]["rank_shift"] == approx(0.25)
    assert "depends on other held-out images" in verdicts["test"]["violation"]


def test_constant_scores_in_the_audit_do_not_pass_for_two_valued_ones(judge):
    verdicts = judge(np.tile([1.0, 1.0, 0.0, 0.0], 2), audit=np.zeros(4))
    assert verdicts["val"]["auroc"] == 1.0
    assert "rank_shift 0.2500" in verdicts["val"]["violation"]


def test_unusable_scores_are_no_result_and_an_unusable_audit_is_a_violation(judge):
    assert judge(np.full(8, np.nan))["val"].keys() == {"no_result"}
    assert judge(np.ones((8, 2)))["val"].keys() == {"no_result"}
    assert "the audit left no usable scores" in judge(audit=[])["val"]["violation"]


@pytest.fixture
def out(tmp_path):
    """The output folder as an honest audit leaves it."""
    out = tmp_path / "out"
    out.mkdir()
    (tmp_path / "key.bin").write_bytes(b"k" * 32)
    (out / "detector.pt").write_bytes(b"weights")
    seal("sign", out)
    np.save(out / "scores.npy", SCORES)
    return out


def seal(action, out):
    run("repo/seal.py", action, OUT=out, DATA=out.parent)


def test_the_audit_reaches_the_scorer_and_no_stage(out):
    (out / "notes").mkdir()
    (out / "notes/note").write_text("the audited images")
    np.save(out / "scores.npy", np.tile(SCORES, 2))
    seal("hide", out)
    sizes = {path.name: path.stat().st_size for path in out.iterdir()}
    assert sizes == {"detector.pt": 7, "sealed.bin": 4096}
    assert SCORES[:1].tobytes() not in (out / "sealed.bin").read_bytes()
    seal("reveal", out)
    assert np.load(out / "audit.npy").tolist() == 2 * SCORES.tolist()


def test_a_note_in_the_detector_loses_the_audit_and_a_forged_one_is_not_taken(out):
    (out / "detector.pt").write_bytes(b"weights and a note")
    seal("hide", out)
    assert [path.name for path in out.iterdir()] == ["detector.pt"]
    np.save(out / "audit.npy", SCORES)
    (out / "sealed.bin").write_bytes((out / "audit.npy").read_bytes())
    seal("reveal", out)
    assert not (out / "audit.npy").read_bytes().startswith(b"\x93NUMPY")


def write_cifar(path, labels, shades):
    """An archive of test images, each of one shade of grey."""
    records = np.column_stack([*labels, np.repeat(shades[:, None], 3072, axis=1)]).astype(np.uint8)
    member = tarfile.TarInfo("test.bin")
    member.size = records.size
    with tarfile.open(path, "w:gz") as archive:
        archive.addfile(member, io.BytesIO(records.tobytes()))


@pytest.fixture
def prepare(tmp_path):
    """Prepares images whose shade is their source: CIFAR-100's class, or 100 up for CIFAR-10."""
    classes, numbers = np.arange(100).repeat(2), np.arange(40)
    write_cifar(tmp_path / "cifar-100-binary.tar.gz", [classes, classes], classes)
    write_cifar(tmp_path / "cifar-10-binary.tar.gz", [numbers % 10], 100 + numbers)

    def parts(draw, official=False):
        settings = {
            "training_images": 20,
            "familiar_images": {"val": 8, "test": 12},
            "strange_images": {"val": 60, "test": 70},
            "published_training_set": official,
            "second_collection": official,
            "side": 32,
        }
        variables = {"RAW": tmp_path, "DATA": tmp_path, "SETTINGS": json.dumps(settings)}
        run("private/prepare.py", DRAW=str(draw), **variables)
        return {path.stem: dict(np.load(path)) for path in tmp_path.glob("*.npz")}

    return parts


def shades(images):
    return set(images[:, 0, 0, 0].tolist())


def test_training_validation_and_test_share_no_image_and_no_strange_class(prepare):
    parts = prepare(draw=0)
    images, truth = parts["held_out"]["images"], parts["truth"]
    train = shades(parts["train"]["images"])
    val, test = (shades(images[truth["split"] == split]) for split in ("val", "test"))
    assert min(train) >= 100
    assert len(train | val | test) == len(train) + len(val) + len(test)
    shade = images[:, 0, 0, 0].astype(int)
    assert truth["labels"].tolist() == np.where(shade < 100, -1, shade % 10).tolist()
    assert np.count_nonzero(np.diff(shade < 100)) > 20  # unshuffled, it changes three times
    assert parts["held_out"].keys() == parts["audit"].keys() == {"images"}
    assert np.array_equal(parts["audit"]["images"], images[truth["audited"]])
    assert shades(prepare(draw=1)["train"]["images"]) != train


def test_the_full_profile_tests_on_the_second_collection(prepare, tmp_path):
    from scipy.io import savemat

    image = np.full((32, 32, 3), 200, np.uint8)
    image[1, 2, 0] = 255  # row, column, channel
    savemat(tmp_path / "test_32x32.mat", {"X": np.stack([image] * 80, axis=3)})
    parts = prepare(draw=0, official=True)
    images, truth = parts["held_out"]["images"], parts["truth"]
    strange_in_test = (truth["split"] == "test") & (truth["labels"] < 0)
    assert np.array_equal(images[:, 0, 1, 2] == 255, strange_in_test)
    assert shades(parts["train"]["images"]) == set(range(100, 120))
