"""The noise floor allows for choosing the best of many steps, and says when it tells little."""

import numpy as np
from pytest import approx
from scipy import stats
from studies import write_log, write_run

from fmlbench.events import SeedMeasured, StepConfirmed

from support import rows

SETTING = {"task": "t", "task_version": "v1", "profile": "small", "status": "ok"}


def measured(scores):
    write_log(*(SeedMeasured(seed=100 + n, test_score=s, **SETTING) for n, s in enumerate(scores)))


def test_a_gain_that_one_step_would_prove_is_luck_for_the_best_of_fifty():
    measured(scores := [0.49, 0.51] * 10)
    single = write_run([0.535], baseline=0.5)
    write_run([0.5] * 49 + [0.535, None], baseline=0.5, agent="b")
    (row,) = rows("FROM noise_floor")
    assert (row["runs"], row["above"], row["tries"], row["note"]) == (2, [single], 50, None)
    spread = 2**0.5 * np.std([0.5, *scores], ddof=1)
    assert row["search_floor"] == approx(stats.t.ppf(0.95 ** (1 / 50), 20) * spread)


def test_two_seeds_give_no_floor_and_one_that_nothing_could_pass_says_so():
    run = write_run([0.9], baseline=0.5)
    measured([0.501])
    (row,) = rows("FROM noise_floor")
    assert (row["noise_floor"], "fewer than 3 seeds" in row["note"]) == (None, True)
    baseline = {"baseline_val_score": 0.1, "baseline_test_score": 0.1}
    write_log(
        StepConfirmed(about_run=run, step=1, confirm_seeds=1, seed=9, status="ok", **baseline)
    )
    (row,) = rows("FROM noise_floor")
    assert (row["seeds"], "not even a perfect score" in row["note"]) == (3, True)
