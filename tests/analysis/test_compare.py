"""The tests of `compare` on studies with known answers and against a full count of the shuffles."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from studies import write_run, write_study

from fmlbench.events import StepConfirmed

from support import column, rows


@pytest.fixture
def imported(shared, cli, tmp_path):
    def run(name, query):
        store, file = tmp_path / name, shared / f"reference/studies/{name}.csv"
        assert cli("import", "scores", file, "--store", store).status == 0
        return cli("query", query, "--store", store, "--format", "json").json

    return run


def test_an_agent_ten_times_as_good_differs_from_each_other_after_holm(imported):
    table = imported("tenfold", "compare")
    found = {(row["agent"], row["other"]) for row in table if row["p_these_tasks_holm"] < 0.05}
    assert {other for agent, other in found if agent == "best"} == {f"weak{n}" for n in range(1, 5)}


def test_two_agents_differ_on_one_task_which_says_nothing_of_others(imported):
    (row,) = imported("onetask", "compare")
    assert (row["agent"], row["probability_better"], row["p_further_tasks"]) == ("good", 1, None)
    assert 0 < row["p_these_tasks"] < 0.001
    assert 0 < row["these_tasks_low"] < 0.2 < row["these_tasks_high"]


def test_the_order_of_rounds_changes_nothing(imported):
    (row,) = imported("pairing", "compare")
    assert imported("pairing2", "compare") == [approx(row)]
    assert row["probability_better"] == approx(6 / 9)


def test_the_tests_equal_a_count_of_every_shuffle():
    a = {"t": [0.5, 0.2, 0.4], "u": [0.1, 0.3], "v": [0.0, 0.9]}
    b = {"t": [0.2, 0.1], "u": [0.0, 0.05, 0.2], "v": [0.5, 0.5]}
    write_study({"a": a, "b": b})
    (row,) = rows("FROM compare")
    gaps = [
        [
            np.mean(order[: len(a[task])]) - np.mean(order[len(a[task]) :])
            for order in itertools.permutations(a[task] + b[task])
        ]
        for task in a
    ]
    sums = abs(sum(np.meshgrid(*gaps))).ravel()
    assert row["p_these_tasks"] == approx(np.mean(sums >= sums[0] - 1e-12))
    observed = [each[0] for each in gaps]
    flips = stats.permutation_test([observed], np.mean, permutation_type="samples")
    assert row["p_further_tasks"] == approx(flips.pvalue)
    assert row["probability_better"] == approx(np.mean([5.5 / 6, 5 / 6, 1 / 2]))
    error = np.sqrt(sum(stats.sem(each) ** 2 for each in [*a.values(), *b.values()])) / 3
    assert (row["these_tasks_low"], row["these_tasks_high"]) == approx(
        stats.t.interval(0.95, 2, np.mean(observed), error)
    )
    assert "too few tasks" in row["note"]


def test_shuffles_too_many_to_list_give_nearly_the_exact_p():
    a, b = np.random.default_rng(0).normal([[[0.5]], [[0]]], size=(2, 5, 3))
    subsets = list(itertools.combinations(range(6), 3))
    terms = [both[subsets].sum(axis=1) - both.sum() / 2 for both in np.hstack([a, b])]
    sums = abs(sum(np.meshgrid(*terms, sparse=True))).ravel()
    ((p, least),) = column("SELECT difference_test($1, $2)", a.tolist(), b.tolist())
    assert p == approx(np.mean(sums >= sums[0] - 1e-12), rel=0.02)
    assert least < 1e-5


def test_the_tests_use_the_confirmed_figure_where_the_board_does():
    for task, seed in itertools.product("tu", range(3)):
        for agent, seen, fresh in [("lucky", 0.9, -0.01 * seed), ("honest", 0.3, 0.3)]:
            confirmed = StepConfirmed(
                step=1,
                confirm_seeds=1,
                seed=9,
                status="ok",
                test_score=fresh,
                baseline_test_score=0,
            )
            write_run([seen], agent=agent, task=task, seed=seed, extra=[confirmed])
    write_run([0.5], agent="trial")
    row, *with_trial = rows("FROM compare")
    assert (row["agent"], row["ranked_by"]) == ("honest", "confirmed_improvement")
    assert (row["ranked_difference"], row["difference"]) == approx((0.31, -0.6))
    assert (row["p_these_tasks"], row["probability_better"]) == approx((2 / 20**2, 1))
    assert [each["p_these_tasks"] for each in with_trial] == [None, None]
    assert "1 run left out of the tests" in with_trial[0]["note"]
