"""Computes the statistics that SQL cannot.

SciPy and statsmodels are slow to import, so each function imports what it needs.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

RESAMPLES = 2000
_FEWEST_TO_RESAMPLE = 6
_VALUES_AT_ONCE = 2**20


def student_t_tail(t: float, df: float) -> float:
    """Return the chance that Student's t with `df` degrees of freedom exceeds `t`."""
    from scipy.special import stdtr

    return float(stdtr(df, -t))


def student_t_quantile(p: float, df: float) -> float:
    """Return the value that Student's t stays below with the chance `p`."""
    from scipy.special import stdtrit

    return float(stdtrit(df, p))


@cache
def interval_t(df: int) -> float:
    """Return how many standard errors a 95% interval reaches, by Student's t.

    The leaderboard needs only this, and SciPy's import would take a quarter of its time.
    """

    def share_within(angle: float) -> float:
        # With t = sqrt(df) tan(angle), the density is a multiple of cos(angle) ^ (df - 1).
        sin, cos = math.sin(angle), math.cos(angle)
        part, whole = (angle, math.pi / 2) if df % 2 else (sin, 1.0)
        for n in range(3 - df % 2, df, 2):
            part = (sin * cos ** (n - 1) + (n - 1) * part) / n
            whole *= (n - 1) / n
        return part / whole

    low, high = 0.0, math.pi / 2
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if share_within(middle) < 0.95 else (low, middle)
    return math.sqrt(df) * math.tan(high)


def difference_interval(gaps: list[float]) -> list[float] | None:
    """Return a 95% interval for the mean of the tasks' differences between two entries.

    A few tasks often hold most of a difference, and a study may have drawn none of them. On eight
    paper-like tasks, tails of 2.5% then cover only 91 to 94%, and tails of half that 93 to 97%.
    """
    return _bootstrap([gaps], tail=0.0125)


def bootstrap_interval(strata: list[list[float]]) -> list[float] | None:
    """Return a 95% interval for the mean of the strata's means, each resampled on its own."""
    return _bootstrap(strata, tail=0.025)


def _bootstrap(strata: list[list[float]], tail: float) -> list[float] | None:
    """Return an interval that leaves the share `tail` of the resamples beyond each end.

    It is studentised, since percentile intervals cover far too little of a few skewed values.
    Student's t stands in where there are too few to resample. The result is None where the values
    show no spread.
    """
    samples = [np.array(each) for each in sorted(map(sorted, strata))]
    if not samples or min(map(len, samples)) < 2:
        return None
    total = sum(sample.mean() for sample in samples)
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    if (error := np.sqrt(variances.sum())) <= 1e-12 * abs(total):
        return None
    below, above = _studentised_bounds(samples, variances.sum(), tail)
    if sum(map(len, samples)) < _FEWEST_TO_RESAMPLE or np.isinf(below + above):
        df = error**4 / (variances**2 / [len(sample) - 1 for sample in samples]).sum()
        below = above = student_t_quantile(0.975, df)
    return [float(total + bound * error) / len(samples) for bound in (-below, above)]


def _studentised_bounds(
    samples: list[Numbers], variance: float, tail: float
) -> tuple[float, float]:
    """Return how many standard errors the interval reaches below and above the estimate.

    Neither is fewer than the normal curve's 1.96.
    """
    rng = np.random.default_rng(0)
    shifts, variances = np.sum([_resampled(each - each.mean(), rng) for each in samples], axis=0)
    varied = variances > 1e-20 * variance
    t = np.copysign(np.inf, shifts)
    t[varied] = shifts[varied] / np.sqrt(variances[varied])
    t.sort()
    beyond = round(RESAMPLES * tail)
    return max(t[-beyond], 1.96), max(-t[beyond - 1], 1.96)


def _resampled(sample: Numbers, rng: np.random.Generator) -> Numbers:
    """Resample, and return two rows: each resample's mean, and its squared standard error."""
    size = len(sample)
    at_once = max(1, _VALUES_AT_ONCE // size)
    figures = []
    for done in range(0, RESAMPLES, at_once):
        drawn = sample[rng.integers(size, size=(size, min(at_once, RESAMPLES - done)))]
        figures.append([drawn.mean(axis=0), drawn.var(axis=0, ddof=1) / size])
    return np.concatenate(figures, axis=1)


def slope_within_groups(x: list[float], y: list[float], groups: list[str]) -> list[float] | None:
    """Return the slope of y on x with an effect for each group, its 95% interval, and its p.

    Errors are HC3, since groups differ in variance. Too little data gives None.
    """
    from statsmodels.regression.linear_model import OLS

    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    kept = sizes[group] > 1  # a group of one says nothing about the slope
    effects = (group[kept, None] == np.flatnonzero(sizes > 1)).astype(float)
    xs, ys = np.array(x)[kept], np.array(y)[kept]
    if len(xs) < effects.shape[1] + 3:
        return None
    x_within, y_within = (v - effects @ (v @ effects / effects.sum(axis=0)) for v in (xs, ys))
    if x_within.std() <= 1e-12 * abs(xs).max() or y_within.std() <= 1e-12 * abs(ys).max():
        return None
    leverage = 1 / sizes[group[kept]] + x_within**2 / (x_within**2).sum()
    if leverage.max() > 1 - 1e-9:  # one run alone decides the slope
        return None
    design = np.column_stack([x_within / x_within.std(), effects])
    fit = OLS(ys, design).fit(cov_type="HC3", use_t=True)
    per_unit = np.array([fit.params[0], *fit.conf_int()[0]]) / x_within.std()
    return [*per_unit.tolist(), float(fit.pvalues[0])]
