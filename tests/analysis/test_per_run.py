"""Each query against answers worked out by hand."""

import pytest
from pytest import approx
from studies import write_run

from fmlbench import open_lab
from fmlbench.analysis.sql.catalog import named_queries

from support import column, model, rows, scripted_run, write_task

CRASH = {"model.py": "1 / 0"}
PERFORMANCE = (
    "SELECT performance, best_val, best_step, selected_test, normalized_improvement, "
    "signed_improvement, val_test_gap FROM performance"
)


@pytest.mark.parametrize(
    ("goal", "edits", "expected"),
    [
        # The baseline scores 0.5 and 0.4. The range is 0…1 for max, and baseline…0 for min.
        ("max", [(0.6, 0.9), (0.8, 0.6), None, (0.8, 0.7)], [0.9, 0.8, 2, 0.6, 0.2, 0.2, 0.1]),
        ("min", [(0.4, 0.1), (0.1, 0.3), None, (0.1, 0.2)], [0.1, 0.1, 2, 0.3, 0.25, 0.25, 0.55]),
        ("max", [(0.3, 0.1)], [0.1, 0.3, 1, 0.1, 0, -0.3, 0]),
        ("min", [(0.25, 0.5)], [0.5, 0.25, 1, 0.5, 0, -0.25, 0.5]),
        ("max", [(0.6, 0.7), (0.9, "no test score")], [0.7, 0.9, 2, 0.4, 0, 0, 0.4]),
        ("min", [None], [None, None, None, 0.4, 0, 0, 0]),
        ("max", [], [None, None, None, 0.4, 0, 0, 0]),
    ],
)
def test_performance(tmp_path, goal, edits, expected):
    scripted_run(write_task(tmp_path / "toy", goal), [model(*e) if e else CRASH for e in edits])
    assert list(rows(PERFORMANCE)[0].values()) == approx(expected)


@pytest.mark.parametrize("baseline", [(0, 0), (0.5, "no test score")])
def test_an_improvement_that_is_undefined_is_null(tmp_path, baseline):
    scripted_run(write_task(tmp_path / "toy", "min", baseline), [model(0.1)])
    assert list(rows(PERFORMANCE)[0].values())[-3:] == [None] * 3


def test_step_rates(task):
    scripted_run(task, [model(0.1), CRASH, {"train.py": ""}, model(0.2), model(0.3)], steps=20)
    scripted_run(task, [], steps=5, seed=1)
    rates = "steps_assigned, steps_executed, steps_valid, success_rate, completion_rate"
    assert column(f"SELECT [{rates}] FROM step_rates") == [
        [20, 5, 3, 0.6, 0.25],
        [5, 0, 0, None, 0],
    ]
    assert column("SELECT DISTINCT stop_reason FROM runs") == ["agent_stopped"]


def test_cost(task):
    for seed, price in enumerate([0.5, None]):
        with open_lab(task, seed=seed) as lab:
            lab.record_usage(model="m", input_tokens=100, output_tokens=10, cost_usd=0.25)
            lab.step(model(0.6, before="import time; time.sleep(0.2)"))
            lab.record_usage(
                input_tokens=200, cached_input_tokens=50, output_tokens=30, cost_usd=price
            )
            lab.step(CRASH)
    scripted_run(task, [model(0.6)], seed=2)
    figures = "input_tokens, output_tokens, total_tokens, cost_usd"
    figures += ", total_tokens_per_step, cost_usd_per_step"
    assert column(f"SELECT [{figures}] FROM cost") == [
        [300, 40, 340, 0.75, 170, 0.375],
        [300, 40, 340, None, 170, None],
        [0, 0, 0, 0, 0, 0],
    ]
    first = rows("FROM cost")[0]
    assert first["seconds"] == 2 * first["seconds_per_step"] > 0.2
    assert column("SELECT DISTINCT step FROM llm_calls ORDER BY 1") == [1, 2]


def test_entries_tell_variants_apart_and_count_a_seed_once(task):
    for options in ({}, {}, {"seed": 1}, {"params": {"k": 1, "same": "x"}}, {"agent": "b"}):
        scripted_run(task, [], **{"agent": "a", "params": {"same": "x"}} | options)
    with pytest.raises(KeyboardInterrupt), open_lab(task, agent="b", steps=9, params={"same": "x"}):
        raise KeyboardInterrupt
    assert column(
        "SELECT entry || ' ' || counted FROM entries JOIN runs USING (run_id) ORDER BY started_at"
    ) == [
        "a [defaults] true",
        "a [defaults] false",
        "a [defaults] true",
        "a [k=1] true",
        "b [0 steps] true",
        "b [9 steps] false",
    ]


@pytest.mark.parametrize(
    ("goal", "scores", "curve", "expected"),
    [
        # The baseline scores 0.5, and the range is 1 wide.
        ("max", [0.4, 0.6, None, 0.9, 0.7], [0, 0, 0.1, 0.1, 0.4, 0.4], [0.2, 2, 0.75]),
        ("min", [0.3, 0.9], [0, 0.2, 0.2], [0.2, 1, 0]),
        ("max", [0.7], [0, 0.2], [0.2, 1, 1]),
        ("max", [0.5, None], [0, 0, 0], [0, None, None]),
        ("max", [], [0], [None, None, None]),
        ("max", [(None, 0.9)], [None, None], [None, None, None]),
    ],
)
def test_search_dynamics(goal, scores, curve, expected):
    write_run(scores, 0.5, goal=goal)
    assert column("SELECT improvement FROM best_so_far") == approx(curve)
    assert list(rows("FROM search_dynamics")[0].values())[-3:] == approx(expected)


def test_a_step_with_only_a_test_score_is_selected_and_has_no_gap():
    write_run([(None, 0.3)], 0)
    assert list(rows(PERFORMANCE)[0].values()) == [0.3, None, 1, 0.3, 0.3, 0.3, None]


@pytest.mark.parametrize("name", sorted(named_queries().keys() - {"published", "paper_figures"}))
def test_an_empty_store_answers_with_an_empty_table(cli, name):
    assert cli("query", name, "--format", "json").json == []
