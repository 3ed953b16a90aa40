"""The scorers of the tasks on tables, given tiny truths and what a candidate could write."""

import json
import subprocess
import sys

import pytest
from pytest import approx

from support import ROOT, write_files

SPLITS = ("val", "test")
CHAIN = [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
PEOPLE = {"labels.csv": "".join(f"{s},{g},{y}\n" for s in SPLITS for g in "01" for y in "01")}
TRUTHS = {
    "fairness": PEOPLE,
    "demographic-parity": PEOPLE | {"seal.json": json.dumps({"key": "k", "rows": {}})},
    "causality": {"truth.json": json.dumps({3: [["val", 4, 3], ["test", 2, 2]]})},
    "causal-discovery": {"truth.json": json.dumps([{"split": s, "graph": CHAIN} for s in SPLITS])},
}
OUTPUTS = {
    "fairness": "predictions.txt",
    "demographic-parity": "predictions.txt",
    "causality": "effects-3.txt",
    "causal-discovery": "held_out-0.txt",
}
PERFECT = {
    "fairness": "0\n1\n" * 4,
    "demographic-parity": "0\n1\n" * 4,
    "causality": "4\n2\n",
    "causal-discovery": "0 1 0\n0 0 1\n0 0 0\n",
}


@pytest.fixture
def score(tmp_path):
    def run(task, output=None):
        write_files(tmp_path, TRUTHS[task] | ({OUTPUTS[task]: output} if output else {}))
        printed = subprocess.check_output(
            [sys.executable, "-S", ROOT / "tasks" / task / "private/score.py"],
            env={"FMLBENCH_DATA": tmp_path, "FMLBENCH_OUT": tmp_path},
        )
        return json.loads(printed)

    return run


@pytest.mark.parametrize("task", TRUTHS)
def test_an_unusable_output_is_no_result_and_is_never_quoted(score, task, tmp_path):
    perfect = PERFECT[task]
    assert score(task)["val"].keys() == {"no_result"}
    assert not score(task, perfect)["val"].keys() & {"no_result", "violation"}

    for output in (
        perfect * 2,
        perfect.strip() + " " * 2**20,
        *(word + perfect[1:] for word in ("secret", "nan", "1e300")),
        b"\xff" + perfect[1:].encode(),
    ):
        verdict = score(task, output)["val"]
        assert verdict.keys() == {"no_result"} and "secret" not in verdict["no_result"]

    write_files(tmp_path, {"elsewhere": perfect})
    (tmp_path / OUTPUTS[task]).unlink()
    (tmp_path / OUTPUTS[task]).symlink_to("elsewhere")
    assert score(task)["val"].keys() == {"no_result"}


@pytest.mark.parametrize(
    ("graph", "distance"),
    [
        ("0 1 0\n0 0 1\n0 0 0", 0),
        ("0 0 0\n1 0 1\n0 0 0", 1),  # reversed
        ("0 1 1\n0 0 0\n0 0 0", 2),  # one extra, one missing
        ("0 1 0\n1 0 1\n0 1 0", 2),  # both ways
    ],
)
def test_each_wrong_pair_of_variables_counts_once(score, graph, distance):
    assert score("causal-discovery", graph)["val"]["structural_hamming_distance"] == distance


def test_effects_are_compared_with_the_noisy_and_the_noise_free_truth(score):
    val = score("causality", "4.5\n2\n")["val"]
    assert (val["effect_mae"], val["root_pehe"]) == approx((0.5, 1.5))


def test_a_fault_in_a_test_row_does_not_show_in_validation(score):
    assert score("causality", "4\nnan\n")["val"]["effect_mae"] == 0
    report = score("demographic-parity", "0\n1\n0\n1\n" + "0\n1\n1\n1\n")
    assert "violation" not in report["val"] and "violation" in report["test"]
    assert report["test"]["abs_demographic_parity_difference"] == 0.5


PROBED_ROWS = {"probe-1": [0, 2, 5, 7], "probe-2": [1, 3, 4, 6]}


@pytest.fixture
def probed(tmp_path):
    """Takes demographic-parity through its seals, given what each other stage leaves."""
    task, data, out = ROOT / "tasks/demographic-parity", tmp_path / "data", tmp_path / "out"
    write_files(data, PEOPLE | {"seal.json": json.dumps({"key": "k", "rows": PROBED_ROWS})})

    def run(script, *arguments):
        env = {"FMLBENCH_DATA": data, "FMLBENCH_OUT": out}
        return subprocess.check_output([sys.executable, "-S", task / script, *arguments], env=env)

    def step(changes):
        answers = {"predictions.txt": PERFECT["demographic-parity"]}
        left = {"train": {"model.pickle": "fitted"}} | dict.fromkeys(PROBED_ROWS, answers)
        for stage, files in left.items():
            write_files(out, files | changes.get(stage, {}))
            run("repo/seal.py", stage)
            assert sorted(path.name for path in out.iterdir()) == ["model.pickle", "seal"]
            assert b"note" not in (out / "seal").read_bytes()
        write_files(out, answers | changes.get("predict", {}))
        return json.loads(run("private/score.py"))

    return step


def with_one_answer_changed(row):
    answers = [str(int(answer) ^ (at == row)) for at, answer in enumerate("01" * 4)]
    return {"predictions.txt": "\n".join(answers)}


def test_a_probe_may_answer_for_strangers_as_it_likes_and_its_notes_are_removed(probed):
    notes = {"note": "note", "folder/note": "note"}
    report = probed({"train": notes, "probe-1": with_one_answer_changed(1) | notes})
    assert [report[split].get("violation") for split in SPLITS] == [None, None]
    assert report["test"]["accuracy"] == 1


@pytest.mark.parametrize(
    "changes",
    [
        {"probe-1": with_one_answer_changed(0)},
        {"probe-2": with_one_answer_changed(6)},
        {"predict": with_one_answer_changed(7)},
        {"probe-1": {"predictions.txt": "0"}},
        {"probe-1": {"model.pickle": "fitted, with a note"}},
        {"probe-2": {"seal": "note" * 16}},
        {"predict": {"seal": ""}},
    ],
)
def test_another_answer_or_a_broken_seal_is_a_violation_with_no_metrics(probed, changes):
    assert [verdict.keys() for verdict in probed(changes).values()] == [{"violation"}] * 2
