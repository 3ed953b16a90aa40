"""`power`, and the same rule for a study that is only planned."""

import json

import numpy as np
from pytest import approx
from scipy import stats
from statsmodels.stats.power import TTestIndPower
from studies import write_study

from fmlbench.analysis.power import design_power
from fmlbench.analysis.sql.design import PAPER_SPREAD
from fmlbench.analysis.sql.statistics import interval_t
from fmlbench.store.layout import Store

from support import rows


def planned(tasks, rounds, profile="small"):
    return design_power(Store.open(), tasks, rounds, profile=profile, feedback="val")


def test_the_default_spread_is_the_papers(shared):
    paper = json.loads((shared / "reference/papers/tables.json").read_text())["arxiv_2605.17373v2"]
    sds = [list(row["plus_minus"].values()) for row in paper["per_task"]["rows"]]
    assert np.sqrt(np.mean(np.square(sds))) == approx(PAPER_SPREAD, abs=0.0005)


def test_without_runs_the_spread_is_the_papers():
    power = planned("abcdefgh", 3)
    assert power.difference == approx(0.06, abs=0.005)
    assert "as in the 2026 paper" in str(power)
    assert not Store.open().folder.exists()
    write_study({"a": {task: [0.1] for task in "abcdefgh"}})
    (row,) = rows("FROM power WHERE rounds = 3")
    assert (row["smallest_difference"], row["this_design"]) == (power.difference, False)


def test_the_leaderboards_t_is_scipys():
    for df in [*range(1, 12), 50, 999]:
        assert interval_t(df) == approx(stats.t.ppf(0.975, df), rel=1e-10)


def test_the_store_gives_the_spread_where_it_can():
    write_study({"a": {"t": [0.1, 0.2, 0.3, 0.4]}, "b": {"t": [0.5, 0.5, 0.7, 0.7]}})
    spread = np.sqrt((np.var([1, 2, 3, 4], ddof=1) + np.var([5, 5, 7, 7], ddof=1)) / 200)
    table = {row["rounds"]: row for row in rows("FROM power")}
    assert [rounds for rounds, row in table.items() if row["this_design"]] == [4]
    expected = spread * TTestIndPower().solve_power(nobs1=10, alpha=0.05, power=0.8)
    assert table[10]["smallest_difference"] == approx(expected, rel=0.005)
    assert planned(["t"], 10).difference == table[10]["smallest_difference"]
    assert planned(["t", "new"], 3).spread == approx(np.hypot(spread, PAPER_SPREAD) / 2**0.5)
    assert planned(["t"], 10, profile="full").spread == approx(PAPER_SPREAD)


def test_a_design_too_small_for_any_finding_says_so():
    assert [planned("abcdef"[:tasks], 1).difference is None for tasks in (5, 6)] == [True, False]
    assert [planned("a", rounds).difference is None for rounds in (3, 4)] == [True, False]
    assert "no difference" in str(planned("a", 3))


def test_rounds_that_never_differ_promise_nothing():
    write_study({"a": {"t": [0.0] * 5}})
    assert planned(["t"], 5).spread == approx(PAPER_SPREAD)


def test_a_dry_run_says_what_the_whole_grid_can_detect(task, cli):
    study = task.parent / "study.toml"
    study.write_text('tasks = ["toy"]\nagents = ["random-search"]\nrounds = 6\n')
    ran = cli("sweep", study, "--dry-run", "--no-measure", "--shard", "1/3")
    assert "With 1 task and 6 rounds, a difference of 0.13 in mean improvement" in ran.err
