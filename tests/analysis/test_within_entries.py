"""The correlations that shuffle runs within a task and an entry."""

import itertools

import numpy as np
from pytest import approx
from scipy import stats
from simulation import answer
from studies import write_run

from support import rows


def test_agents_that_differ_in_both_figures_show_no_effect_of_diversity():
    # By study, task, agent and round. In study 1 the more diverse rounds do better as well.
    talent = np.arange(3)[:, None] / 4
    scores = np.broadcast_to(talent + np.arange(1, 5) / 100, (2, 2, 3, 4))
    diversity = 10 * talent + np.array([[0.2, 0.4, 0.1, 0.3], [0.1, 0.2, 0.3, 0.4]])[:, None, None]
    figures = scores, np.broadcast_to(diversity, scores.shape), np.ones(scores.shape, int)

    effect = answer("FROM diversity_effect", *figures)
    assert list(effect.r) == approx([0, 1], abs=1e-9)
    assert list(effect.p) == approx([1, 2 / 24**6], rel=0.01)
    assert [list(effect[name]) for name in ("runs", "tasks", "entries")] == [
        [24] * 2,
        [2] * 2,
        [3] * 2,
    ]

    metrics = answer("FROM metric_correlations WHERE metric = 'diversity'", *figures)
    assert (metrics.pooled_p < 0.001).all()
    assert list(metrics.within_p) == approx(list(effect.p), rel=0.01)
    assert metrics.slope[0] == approx(0, abs=1e-9)

    by_task = answer("FROM diversity_correlation WHERE task = '0'", *figures)
    assert list(by_task.adjusted_p) == approx([1, 2 / 24**3])


def test_a_link_through_the_number_of_valid_steps_is_no_effect_of_diversity():
    rng, shape = np.random.default_rng(0), (1, 4, 1, 20)
    steps = rng.integers(1, 9, shape)
    scores, diversity = (steps + rng.random(shape)) / 10, steps + rng.random(shape)
    assert stats.pearsonr(scores.ravel(), diversity.ravel())[0] > 0.9
    effect = answer("FROM diversity_effect", scores, diversity, steps)
    assert effect.r_low[0] < 0 < effect.r_high[0]
    assert effect.p[0] > 0.05


def test_spearmans_p_is_exact_for_a_few_runs():
    diversity = np.array([[1, 2, 3, 4, 5], [2, 1, 4, 3, 5]], float).reshape(2, 1, 1, 5)
    scores = np.broadcast_to([0.1, 0.2, 0.3, 0.4, 0.5], diversity.shape)
    table = answer("FROM diversity_correlation", scores, diversity)
    every = [np.corrcoef(range(5), order)[0, 1] for order in itertools.permutations(range(5))]
    assert list(table.spearman_p) == approx([2 / 120, np.mean(np.abs(every) > 0.799)])


def test_diversity_effect_says_why_it_has_no_figure(tiny_embedder):
    for seed in range(2):
        write_run([0.1, 0.2], seed=seed, code=["1", "2", "3" * (seed + 1)])
    write_run([0.9], seed=2, status="interrupted")
    (row,) = rows("FROM diversity_effect", embedder=tiny_embedder)
    assert (row["r"], row["p"], row["runs"], row["left_out"]) == (None, None, 0, 3)
    assert "differ in result" in row["note"]
