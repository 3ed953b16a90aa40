"""`parameter_effect`, on small studies whose answers can be worked out by hand."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from studies import write_run

from support import rows


@pytest.fixture(autouse=True)
def no_embedder(monkeypatch):
    monkeypatch.setenv("FMLBENCH_EMBEDDER", "./absent")


def write_runs(params, scores, **started):
    for seed, score in enumerate(scores):
        write_run([score], seed=seed, params=params, **started)


def pick(row, names):
    return [row[name] for name in names.split()]


def test_a_number_is_tested_for_a_trend_on_one_task(cli):
    scores = {2: [0.1, 0.25], 10: [0.2, 0.4], 300: [0.35, 0.5, 0.6]}
    for width, own in scores.items():
        write_runs({"width": width, "same": 1}, own)
    (row,) = cli("query", "parameter_effect", "--format", "json").json
    x, y = [0, 0, 0.5, 0.5, 1, 1, 1], np.concatenate(list(scores.values()))
    shuffled = np.array(list(itertools.permutations(y))) @ (x - np.mean(x))
    assert pick(row, "parameter from_value to_value runs tasks") == ["width", "2", "300", 7, 1]
    assert row["effect"] == approx(stats.linregress(x, y).slope)
    assert row["p"] == approx(np.mean(abs(shuffled) >= abs(shuffled[0]) - 1e-12))
    assert row["means"] == "2: 0.175, 10: 0.3, 300: 0.483"


def test_other_values_are_compared_in_pairs():
    for params, level in [({}, 0.1), ({"style": "it's"}, 0.1), ({"style": ["x"]}, 0.5)]:
        write_runs(params, level + np.arange(5) / 100)
    assert [
        pick(r, "from_value to_value effect p_holm") for r in rows("FROM parameter_effect")
    ] == [
        ["default", '["x"]', approx(0.4), approx(3 * 2 / 252)],
        ["default", "it's", 0, 1],
        ['["x"]', "it's", approx(-0.4), approx(3 * 2 / 252)],
    ]


def test_tasks_and_other_parameters_are_held_fixed():
    for task, deep, wide in itertools.product([0, 1], [False, True], [0, 1]):
        # The wide runs are mostly the deep ones, and on the easy task.
        scores = [0.5 * task + 0.2 * deep] * (3 if wide == deep == task else 1)
        write_runs({"deep": deep, "wide": wide}, scores, task=f"t{task}")
    deep, wide = rows("FROM parameter_effect")
    assert pick(deep, "from_value to_value effect") == ["false", "true", approx(0.2)]
    assert pick(wide, "effect p") == [0, 1]


def test_a_parameter_that_moves_with_the_budget_has_no_effect_of_its_own():
    write_runs({"k": 1}, [0.1, 0.2], steps_assigned=2)
    write_runs({"k": 2}, [0.5, 0.6], steps_assigned=8)
    write_runs({"k": 3}, [0.9], agent="b")
    (row,) = rows("FROM parameter_effect")
    assert pick(row, "agent effect p runs") == ["a", None, None, 0]
    assert "only together with" in row["note"]


def test_without_an_embedder_the_effect_on_improvement_stands(cli):
    for k in (0, 1):
        write_runs({"k": k}, [k / 2, k / 2 + 0.1, k / 2 + 0.2], code=["1", "2"])
    ran = cli("query", "parameter_effect", "--embedder", "./absent", "--format", "json")
    assert ran.json == rows("FROM parameter_effect", embedder="./absent")
    assert pick(ran.json[0], "effect p diversity_effect") == [approx(0.5), approx(0.1), None]
    assert ran.json[0]["note"] == (
        "too few runs differ to reach p < 0.05; no diversity: no embedder could be loaded"
    )
    assert ran.err.count("Diversity is left out") == 1


def test_the_effect_on_diversity_is_that_of_the_query_diversity(tiny_embedder):
    for k, seed in itertools.product((0, 1), range(3)):
        code = ["0", "x", "x" + " y" * k * (seed + 1)]
        write_run([0.1, 0.2], seed=seed, params={"k": k}, code=code)
    spreads = [row["diversity"] for row in rows("FROM diversity", embedder=tiny_embedder)]
    (row,) = rows("FROM parameter_effect", embedder=tiny_embedder)
    assert pick(row, "effect diversity_effect diversity_p") == approx([0, sum(spreads) / 3, 0.1])
