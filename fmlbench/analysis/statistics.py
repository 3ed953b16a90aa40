"""The statistics that SQL cannot do. SciPy and statsmodels are slow to import, so each function
imports what it needs."""

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 4000
_VALUES_AT_ONCE = 2**20


def student_t_tail(t: float, freedom: float) -> float:
    from scipy.special import stdtr

    return float(stdtr(freedom, -t))


def student_t_quantile(p: float, freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, p))


def bootstrap_interval(strata: list[list[float]]) -> list[float] | None:
    """A 95% interval for the mean of the strata's means, each resampled on its own.

    It is studentised, since percentile intervals cover far too little of a few skewed values.
    None where the values are too few or too alike to bound it.
    """
    samples = [np.sort(stratum) for stratum in strata]
    if not samples or min(map(len, samples)) < 2:
        return None
    rng = np.random.default_rng(0)
    estimate = variance = 0.0
    shifts, variances = np.zeros(RESAMPLES), np.zeros(RESAMPLES)
    for sample in sorted(samples, key=list):
        estimate += sample.mean()
        variance += sample.var(ddof=1) / len(sample)
        means, squared_errors = _resampled(sample - sample.mean(), rng)
        shifts += means
        variances += squared_errors
    if variance <= (1e-12 * estimate) ** 2:
        return None
    varied = variances > 1e-20 * variance
    t = np.full(RESAMPLES, np.inf)
    t[varied] = np.abs(shifts[varied]) / np.sqrt(variances[varied])
    margin = np.sort(t)[int(0.95 * RESAMPLES)] * np.sqrt(variance)
    if not np.isfinite(margin):
        return None
    return [float(estimate + side * margin) / len(samples) for side in (-1, 1)]


def _resampled(sample: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    """Two rows: each resample's mean, and its squared standard error."""
    size = len(sample)
    at_once = max(1, _VALUES_AT_ONCE // size)
    figures = []
    for done in range(0, RESAMPLES, at_once):
        drawn = sample[rng.integers(size, size=(size, min(at_once, RESAMPLES - done)))]
        figures.append([drawn.mean(axis=0), drawn.var(axis=0, ddof=1) / size])
    return np.concatenate(figures, axis=1)


def slope_within_groups(x: list[float], y: list[float], groups: list[str]) -> list[float] | None:
    """The slope of y on x with an effect for each group, its 95% interval, and its p.

    Errors are HC3, since groups differ in variance. None where the data cannot give them.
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
