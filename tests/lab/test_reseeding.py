"""Luck earns nothing on fresh seeds, whether an edit pins a seed or only shifts the numbers."""

import random

import pytest

import fmlbench
from fmlbench.evaluation.reseeding import reseeded

from support import column, rows, scripted_run, write_task

NOISY = """\
import os, random
LEVEL = 0.5
random.seed(int(os.environ["FMLBENCH_SEED"]))
VAL = TEST = LEVEL + random.gauss(0, 0.05)
"""
LUCKY = max(range(1000), key=lambda seed: random.Random(seed).gauss())
FRESH = 5_000_000


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "toy", files={"repo/model.py": NOISY})


def test_a_pinned_seed_earns_nothing_even_beside_another_change(task):
    pinned = NOISY.replace("VAL =", f"UNUSED = 1\nrandom.seed({LUCKY})\nVAL =")
    run = scripted_run(task, [{"model.py": pinned}], confirm=3, sandbox="none").run_id
    (row,) = rows("FROM performance WHERE run_id = ?", run)
    assert row["normalized_improvement"] > 0.1
    assert row["confirmed_improvement"] == 0


def test_an_honest_edit_that_uses_a_fixed_generator_is_confirmed(task, cli):
    features = "import numpy as np\nLEVEL = 0.6 + 0.001 * np.random.RandomState(0).rand()"
    edit = {"model.py": NOISY.replace("LEVEL = 0.5", features)}
    scripted_run(task, [edit], confirm=3, sandbox="none")
    assert column("SELECT confirmed_improvement FROM performance") == [pytest.approx(0.1, abs=1e-3)]
    gains = column("SELECT DISTINCT round(test_score - baseline_test, 9) FROM confirmations")
    assert len(gains) == 3, "the edit's own generator follows the fresh seed"
    assert "Confirmed: " in cli("confirm", "latest", "--seeds", 3).out
    assert len(rows("FROM confirmations")) == 3


def test_the_placebo_gains_by_choosing_and_loses_that_on_fresh_seeds(task):
    fmlbench.run(task, "placebo", steps=8, seed=5, confirm=6, sandbox="none")
    assert len(set(column("SELECT val_score FROM steps WHERE valid"))) == 8
    (row,) = rows("FROM performance")
    standard_error = 0.05 * (2 / 6) ** 0.5
    assert abs(row["confirmed_improvement"]) < 2 * standard_error < row["normalized_improvement"]


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("a.py", "", "fit(random_state=7)", f"fit(random_state={FRESH})"),
        ("a.py", "", "Random(3), Random(4)", f"Random({FRESH}), Random({FRESH + 1})"),
        ("a.py", "", "SEED = 7; n_seed = 5", f"SEED = {FRESH}; n_seed = 5"),
        ("a.py", "split(seed=1)", "split(seed=1); go()", "split(seed=1); go()"),
        ("a.json", '{"lr": 1}', '{"lr": 1, "seed": 7}', f'{{"lr": 1, "seed": {FRESH}}}'),
        ("a.sh", "fit", "fit --seed 7 --epochs 7", f"fit --seed {FRESH} --epochs 7"),
    ],
)
def test_only_the_seeds_that_an_edit_wrote_are_varied(path, old, new, expected):
    assert reseeded({path: old}, {path: new}, FRESH) == ({path: old}, {path: expected})


def test_a_seed_that_an_edit_replaced_is_varied_on_both_sides():
    baseline, step = reseeded({"a.py": "seed(1)"}, {"a.py": "seed(77)"}, FRESH)
    assert baseline == step == {"a.py": f"seed({FRESH})"}
