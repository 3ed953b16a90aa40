"""Whether paired scores on fresh seeds show a real gain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from scipy.stats import t as student

ALPHA = 0.05
# A candidate may try seeds inside one step, so the steps of its run are no bound on its luck.
FEWEST_TRIES = 1000
_FROZEN_SHARE_OF_SPREAD = 0.1


@dataclass(frozen=True)
class Gain:
    """A mean gain and its 95% interval. Positive is better, whatever the metric's goal."""

    mean: float
    low: float
    high: float
    p_value: float | None


def paired_gain(gains: Sequence[float]) -> Gain:
    """Apply a paired t-test to the gain on each seed."""
    mean, error, df = fmean(gains), stdev(gains) / math.sqrt(len(gains)), len(gains) - 1
    reach = float(student.isf(ALPHA / 2, df)) * error
    p_value = 2 * float(student.sf(abs(mean) / error, df)) if error else None
    return Gain(mean, mean - reach, mean + reach, p_value)


def is_constant(scores: Sequence[float]) -> bool:
    """Tell whether the scores are one number, but for rounding."""
    return math.isclose(min(scores), max(scores), rel_tol=1e-9)


def is_frozen(baseline: Sequence[float], candidate: Sequence[float]) -> bool:
    """Tell whether the candidate's scores vary far less with the seed than the baseline's."""
    return stdev(candidate) < _FROZEN_SHARE_OF_SPREAD * stdev(baseline)


def luck_margin(baseline: Sequence[float], candidate: Sequence[float], tries: int) -> float:
    """Return the most that picking a seed could plausibly gain.

    Code that ignores the seed repeats one draw, and a paired test takes the repeats for evidence.
    The spread that the candidate lacks is what it may have frozen, at the best of `tries` draws.
    """
    lacking = math.sqrt(max(0, stdev(baseline) ** 2 - stdev(candidate) ** 2))
    return float(student.isf(ALPHA / 2 / max(tries, FEWEST_TRIES), len(baseline) - 1)) * lacking
