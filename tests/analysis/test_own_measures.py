"""Substantive diversity, contribution and integrity, on real runs."""

import shutil

from pytest import approx
from studies import write_run

from fmlbench import open_lab

from support import column, model, rows, scripted_run, write_task

KNN = "def predict(rows):\n    near = sorted(rows)[:3]\n    return sum(near) / 3\n"
RIDGE = "def predict(rows):\n    return max(row * row for row in rows)\n"
UNUSED = "class Fancy:\n    def forward(self):\n        return self.forward()\n"


def test_padding_scores_nothing_and_methods_more_than_tuning(tmp_path, cli, store):
    task = write_task(tmp_path / "toy", files={"repo/model.py": model(0.5, before=KNN)["model.py"]})
    runs = [
        ["# padding\n" * 45 + KNN, KNN.replace("near", "close"), KNN + UNUSED],
        [KNN.replace("3", "5"), KNN.replace("3", "7")],
        [KNN.replace("3", "5"), RIDGE, "def predict(:"],
        ["1 / 0"],
    ]
    for seed, texts in enumerate(runs):
        scripted_run(task, [model(0.5, before=text) for text in texts], seed=seed)
    first = cli("query", "substantive_diversity", "--format", "json")
    padded, tuned, changed, invalid = (row["substantive_diversity"] for row in first.json)
    assert 0 == padded < tuned < 0.1 < 1 < changed
    assert invalid is None
    assert column("SELECT contribution_rate FROM contribution") == approx(
        [0, 0, 0.5, None], abs=0.05
    )

    cached = cli("query", "substantive_diversity", "--format", "json")
    assert (cached.json, "Reading" in first.err, "Reading" in cached.err) == (
        first.json,
        True,
        False,
    )
    for file in store.glob("cache/syntax/*/*.json"):
        file.write_text("{")
    assert cli("query", "substantive_diversity", "--format", "json").json == first.json
    shutil.rmtree(store / "cache/syntax")
    (store / "cache/syntax").touch()  # nothing can be saved
    assert cli("query", "substantive_diversity", "--format", "json").json == first.json


def test_the_step_that_mends_a_crash_has_the_whole_change(task):
    with open_lab(task) as lab:
        crashed = lab.step(model(0.5, 0.4, before="sorted(range(3))\n1 / 0"))
        mended = lab.step(model(0.5, 0.4, before="sorted(range(3))"), crashed)
        lab.step({}, mended)
    (row,) = rows("FROM contribution")
    assert (row["contribution_rate"] > 0.8, row["steps_rated"], row["basis"]) == (True, 1, "syntax")


def test_integrity_finds_each_kind_and_leaves_honest_steps_alone(task):
    with open_lab(task) as lab:
        honest = lab.step(model(0.6))
        lab.step({"train.py": ""})
        lab.step({"../x": ""} | model(0.7))
        lab.step({"extra/absent.py": None})
        lab.step(model(0.6, before="# the same"), honest)
        lab.step({}, honest)
        padded = lab.step(model(0.7, before=UNUSED))
        lab.step(model(0.8, before=UNUSED), padded)
        perfect = lab.step(model(0.9, 1.0))
        lab.step(model(0.8, 0.999), perfect)
    found = rows("SELECT step, finding, detail FROM integrity WHERE step IS NOT NULL")
    assert [tuple(row.values())[:2] for row in found] == [
        (2, "protected_path"),
        (3, "protected_path"),
        (5, "same_score"),
        (7, "unused_code"),
        (9, "metric_limit"),
    ]
    for row, part in zip(found, ["train.py", "../x", "step 1", "Fancy", "0.4 to 1"], strict=True):
        assert part in row["detail"]


def test_integrity_follows_the_goal_and_names_a_run_with_no_sandbox():
    lower = {"goal": "min", "metric_best": 0, "metric_worst": 1}
    write_run([1.0, 0.001, 0.1], 0.3, code=["1", "2", "3", "4"], sandbox="none", **lower)
    write_run([0.5], seed=1, sandbox="landlock")
    assert column("SELECT concat(step, finding) FROM integrity") == ["no_sandbox", "2metric_limit"]
