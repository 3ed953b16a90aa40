"""Simulated studies whose scores are like those of the 2026 paper's table.

Each study draws its tasks from the paper's 18. An agent's scores on a task are normal with the mean
and SD of one of that task's six cells, and clipped at 0. Every figure is a percentage of studies.
"""

from functools import cache

import numpy as np
from scipy.stats import norm
from simulation import ROUNDS, TASKS, answer, percentages

from support import rows


@cache
def _paper():
    """Means and SDs, each by task and agent."""
    cells = rows("FROM paper_figures WHERE paper = '2026' ORDER BY paper_task, agent")
    return np.array([[cell["value"], cell["plus_minus"]] for cell in cells]).T.reshape(2, 18, 6)


def _clipped_mean(mean, sd):
    z = mean / np.maximum(sd, 1e-12)
    return mean * norm.cdf(z) + sd * norm.pdf(z)


class Studies:
    """With `equal`, all agents of a study share a cell on each task. Otherwise each draws one."""

    def __init__(self, seed, count, agents, equal):
        self.rng = np.random.default_rng(seed)
        self.shape = (count, TASKS, agents, ROUNDS)
        tasks = self.rng.integers(18, size=(count, TASKS, 1, 1))
        cells = self.rng.integers(6, size=(count, TASKS, 1 if equal else agents, 1))
        self.mean, self.sd = _paper()[:, tasks, cells]

    def noise(self):
        return self.rng.normal(size=self.shape)

    def scores(self, luck=None):
        return np.maximum(0, self.mean + self.sd * (self.noise() if luck is None else luck))


def _by_study(query, *arrays, **options):
    return answer(f"FROM {query} ORDER BY profile::INT", *arrays, **options)


def _holds(table, low, high, truth):
    return ((table[low] <= truth) & (truth <= table[high])).mean()


def _in_any_row(table, name):
    return (table[name] < 0.05).groupby(table.profile).any().mean()


def comparisons(count, *, gain=1, agents=2, equal=True):
    """Agent 0 scores `gain` times as much as it would otherwise."""
    studies = Studies(1, count, agents, equal)
    scores = studies.scores()
    scores[:, :, 1:] /= gain
    table = _by_study("compare", scores)
    sign = 1 * (table.agent == "0") - (table.other == "0")
    on_all = sign * _clipped_mean(*_paper()).mean() * (1 - 1 / gain)
    means = np.broadcast_to(_clipped_mean(studies.mean, studies.sd), studies.shape).mean((1, 3))
    means[:, 1:] /= gain
    study, agent, other = (table[name].astype(int) for name in ("profile", "agent", "other"))
    on_these = means[study, agent] - means[study, other]
    return percentages(
        {
            "these tasks": _in_any_row(table, "p_these_tasks_holm"),
            "further tasks": _in_any_row(table, "p_further_tasks_holm"),
            "t-test": _in_any_row(table, "p_holm"),
            "these covered": _holds(table, "these_tasks_low", "these_tasks_high", on_these),
            "further covered": _holds(table, "further_tasks_low", "further_tasks_high", on_all),
            "t-test covered": _holds(table, "ci_low", "ci_high", on_all),
        }
    )


def erratic_against_steady(count):
    """Both agents have the same true mean on each task, and one has a fifth of the spread."""
    studies = Studies(2, count, agents=2, equal=True)
    scores, truth = studies.scores(), _clipped_mean(studies.mean, studies.sd)
    scores[:, :, 1:] = truth + (scores[:, :, 1:] - truth) / 5
    table = _by_study("compare", scores)
    return percentages(
        {
            "these tasks": _in_any_row(table, "p_these_tasks"),
            "further tasks": _in_any_row(table, "p_further_tasks"),
        }
    )


def promised_power(count):
    """How often a second study finds the difference that `power` names after a first."""
    studies = Studies(3, count, agents=2, equal=True)
    promised = _by_study("power WHERE this_design", studies.scores()).smallest_difference
    scores = studies.scores()
    scores[:, :, 0] += promised.to_numpy()[:, None, None]
    return 100 * _in_any_row(_by_study("compare", scores), "p_these_tasks")


def leaderboards(count):
    studies = Studies(4, count, agents=1, equal=True)
    table = _by_study("leaderboard", studies.scores())
    on_these = _clipped_mean(studies.mean, studies.sd).mean(axis=1).ravel()
    on_all = _clipped_mean(*_paper()).mean()
    return percentages(
        {
            "these tasks": _holds(table, "ci_low", "ci_high", on_these),
            "further tasks": _holds(table, "tasks_ci_low", "tasks_ci_high", on_all),
        }
    )


def jackpots(count):
    """How often the leaderboard's interval covers where one run in twenty gains 0.5 more."""
    studies = Studies(8, count, agents=1, equal=True)
    scores = 0.02 * abs(studies.noise()) + 0.5 * (studies.rng.random(studies.shape) < 0.05)
    truth = 0.02 * np.sqrt(2 / np.pi) + 0.5 * 0.05
    return 100 * _holds(_by_study("leaderboard", scores), "ci_low", "ci_high", truth)


def diversity_study(count, r, *, through_steps=0.0):
    """Scores, diversities and valid steps of five agents, of which the better are more diverse.

    Within an agent, `r` is the correlation of diversity with the score before clipping, and
    `through_steps` is that of each of them with the number of valid steps.
    """
    studies = Studies(5, count, agents=5, equal=False)
    breadth, steps = studies.noise(), studies.rng.integers(1, 5, studies.shape)
    luck = r * breadth + np.sqrt(1 - r**2) * studies.noise()
    common = through_steps * (steps - steps.mean()) / steps.std()
    breadth, luck = (common + np.sqrt(1 - through_steps**2) * own for own in (breadth, luck))
    talent = studies.mean.argsort(axis=2).argsort(axis=2)
    return studies.scores(luck), np.exp(0.2 * talent + 0.3 * breadth), steps


def diversity_effects(count, r, **options):
    table = _by_study("diversity_effect", *diversity_study(count, r, **options))
    return percentages(
        {
            "significant": _in_any_row(table, "p"),
            "covered": _holds(table, "r_low", "r_high", table.r.mean() if r else 0),
        }
    ) | {"mean r": table.r.mean()}


def diversity_correlations(count, r):
    table = _by_study("diversity_correlation", *diversity_study(count, r))
    bounded = table.dropna(subset="adjusted_low")
    return percentages(
        {
            "significant": (table.adjusted_p.dropna() < 0.05).mean(),
            "any after Holm": _in_any_row(table, "adjusted_p_holm"),
            "unadjusted": (table.pearson_p.dropna() < 0.05).mean(),
            "covered": _holds(bounded, "adjusted_low", "adjusted_high", 0),
            "bounded": len(bounded) / len(table),
        }
    )


def few_runs(count):
    """How often Spearman's p is significant on a task with six runs, and diversity is noise."""
    studies = Studies(6, count, agents=2, equal=True)
    table = _by_study("diversity_correlation", studies.scores(), np.exp(studies.noise()))
    return 100 * (table.spearman_p.dropna() < 0.05).mean()


def metric_correlations(count):
    table = _by_study("metric_correlations WHERE metric = 'diversity'", *diversity_study(count, 0))
    return percentages(
        {
            "within": _in_any_row(table, "within_p"),
            "slope": _in_any_row(table, "slope_p"),
            "pooled": _in_any_row(table, "pooled_p"),
            "within covered": _holds(table, "within_low", "within_high", 0),
            "slope covered": _holds(table, "slope_low", "slope_high", 0),
        }
    )


def parameter_effects(count, effect):
    """Five values of a parameter add from nothing up to `effect` to each score."""
    scores = Studies(7, count, agents=5, equal=True).scores() + np.linspace(0, effect, 5)[:, None]
    table = _by_study("parameter_effect", scores, grid=True)
    return percentages(
        {
            "significant": _in_any_row(table, "p"),
            "covered": _holds(table, "effect_low", "effect_high", effect),
        }
    )
