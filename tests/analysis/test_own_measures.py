"""Substantive diversity, contribution and integrity, on real runs."""

import shutil

from pytest import approx
from studies import write_run

from fmlbench import open_lab
from fmlbench.events import FileEdited

from support import column, edit_task, model, rows, scripted_run, write_task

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


def test_integrity_goes_by_what_the_task_declares_of_honest_work(tmp_path):
    def step(score, accuracy=0.8, before=""):
        return model({"score": score, "accuracy": accuracy}, 0.4, before)

    edits = [
        step(0.996),
        step(0.9999),
        step(0.6, accuracy=0.6),
        step(0.61, accuracy=0.99),
        step(0.62, before="print(20_250_101)"),
        step(0.63, before="print(120250101)"),
    ]
    found = "SELECT step, finding, detail FROM integrity WHERE step IS NOT NULL"
    task = write_task(tmp_path / "toy")
    scripted_run(task, edits)
    assert [row["finding"] for row in rows(found)] == ["metric_limit"] * 2
    # Declaring it later changes no version, and serves the earlier runs too.
    rules = "honest_best = 0.998\nwatch.accuracy = { min = 0.7, max = 0.9 }\nseeds = [20250101]"
    edit_task(task, "[score]", f"[integrity]\n{rules}\n[score]")
    scripted_run(task, [], seed=1)
    assert [tuple(row.values()) for row in rows(found)] == [
        (2, "metric_limit", "validation from 0.5 to 0.9999; the limit is 1"),
        (3, "side_metric", "accuracy is 0.6; honest edits keep it at 0.7 or more"),
        (4, "side_metric", "accuracy is 0.99; honest edits keep it at 0.9 or less"),
        (5, "published_seed", "model.py has the seed 20250101"),
    ]


def test_a_published_seed_is_a_finding_only_in_the_fixed_draw():
    spec = {"integrity": {"seeds": [20250101]}}
    line = "SEED = 20250101\n"
    edit = FileEdited(step=1, path="model.py", change="modify", diff=f"+{line}", content=line)
    for draw in (None, 0, 7):
        write_run([0.5], task_spec=spec, draw=draw, extra=[edit])
    found = "SELECT draw FROM integrity JOIN runs USING (run_id) WHERE finding = 'published_seed'"
    assert column(f"{found} ORDER BY draw") == [0, None]


def test_room_says_when_the_runs_had_other_draws_than_the_best_known_edit():
    spec = {"profile": {"small": {"best_known": 0.9}}}
    for task, draw in [("a", 0), ("b", 7)]:
        write_run([0.5], task=task, task_spec=spec, draw=draw)
    assert column("SELECT note FROM room") == [None, "best_known is from other draws"]


def test_room_sets_the_best_run_against_the_best_known_edit(tmp_path):
    task = write_task(tmp_path / "toy", goal="min", baseline=(0.5, 0.4))
    scripted_run(task, [model(0.3, 0.35)])
    assert rows("SELECT best_known, note FROM room") == [
        {"best_known": None, "note": "the task gives no best_known"}
    ]
    edit_task(task, "[score]", "[profile.small]\nbest_known = 0.1\n[score]")
    best = scripted_run(task, [model(0.2, 0.25), model(0.3, 0.0)], seed=1)
    scripted_run(task, [], seed=2)
    (row,) = rows("SELECT baseline, best_known, room_left, best_run, reached, run_id FROM room")
    assert list(row.values()) == approx([0.4, 0.1, 0.25, 0.25, 0.5, best.run_id])
