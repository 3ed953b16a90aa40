"""Computes the p-values of permutation tests that shuffle within groups.

Each statistic is a sum with one term for each group, and the groups are shuffled independently. So
the sum's distribution is the convolution of the terms' distributions, which reaches far smaller
p-values than drawing whole shuffles could. Values are sorted first, so their order never matters.

A test returns two figures: its two-sided p, and the least p that any shuffle of its values has.
"""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
Positions = NDArray[np.intp]

_MOST_TO_LIST = 50_000  # with more arrangements than this, a group is sampled
_VALUES_TO_DRAW = 2**20  # in all of a test's samples
_FEWEST_DRAWS = 2000
_GRID = 2**14
_LEAST_P = 1e-12  # below this, the convolution's rounding error would show
_ROUNDING = 1e-12


class Term(NamedTuple):
    """One group's part of the statistic: as it was observed, and under each shuffle."""

    observed: float
    shuffled: Numbers


def association_test(x: list[float], y: list[float], groups: list[str]) -> list[float] | None:
    """Test whether y goes with x within groups, by the sum of the products of their deviations.

    The result is None where no group varies in both.
    """
    members: dict[str, list[tuple[float, float]]] = {}
    for group, pair in zip(groups, zip(x, y, strict=True), strict=True):
        members.setdefault(group, []).append(pair)
    samples = [np.array(pairs).T for pairs in sorted(map(sorted, members.values()))]
    varied = [(xs, ys) for xs, ys in samples if _varies(xs) and _varies(ys)]
    if not varied:
        return None
    draws = _draws(sum(len(xs) for xs, _ in varied))
    return _test([_term(xs, ys, draws) for xs, ys in varied])


def difference_test(first: list[list[float]], second: list[list[float]]) -> list[float]:
    """Test the mean over tasks of the difference of two entries' means, by swapping their runs.

    Both arguments hold a list of figures for each task, in the same order of tasks.
    """
    sides = [list(map(sorted, side)) for side in (first, second)]
    tasks = min(sorted(zip(*sides, strict=True)), sorted(zip(*sides[::-1], strict=True)))
    draws = _draws(sum(len(a) + len(b) for a, b in tasks))
    terms = []
    for a, b in tasks:
        figures = np.array(a + b)
        if _varies(figures):
            weights = np.repeat([1 / len(a), -1 / len(b)], [len(a), len(b)])
            terms.append(_term(weights, figures, draws))
    return _test(terms)


def sign_flip_test(differences: list[float]) -> list[float]:
    """Test whether differences are centred on 0, by giving each either sign."""
    sizable = sorted((d for d in differences if abs(d) > _ROUNDING), key=abs)
    return _test([Term(d, np.array([-d, d])) for d in sizable])


def _varies(values: Numbers) -> bool:
    return bool(values.max() - values.min() > _ROUNDING * abs(values).max())


def _draws(values: int) -> int:
    return max(_FEWEST_DRAWS, _VALUES_TO_DRAW // max(values, 1))


def _term(x: Numbers, y: Numbers, draws: int) -> Term:
    """Return a group's sum of products, under every arrangement or else `draws` random ones."""
    x, y = x - x.mean(), y - y.mean()
    observed, size = float(x @ y), len(x)
    x, y = np.sort(x), np.sort(y)
    high = int((x == x[-1]).sum())
    two_values = high + (x == x[0]).sum() == size
    if two_values and math.comb(size, high) <= _MOST_TO_LIST:
        # Only the choice of the smaller side's members matters.
        side, gap = (high, x[-1] - x[0]) if 2 * high <= size else (size - high, x[0] - x[-1])
        return Term(observed, gap * y[_subsets(size, side)].sum(axis=1))
    if math.factorial(size) <= _MOST_TO_LIST:
        return Term(observed, y[_orders(size)] @ x)
    # The observed arrangement counts as one of the draws, so p is never 0.
    return Term(observed, np.append(y[_random_orders(size, draws)] @ x, observed))


@lru_cache(maxsize=32)
def _subsets(size: int, members: int) -> Positions:
    return np.array(list(itertools.combinations(range(size), members)))


@lru_cache(maxsize=8)
def _orders(size: int) -> Positions:
    return np.array(list(itertools.permutations(range(size))))


@lru_cache(maxsize=8)
def _random_orders(size: int, draws: int) -> Positions:
    return np.random.default_rng(0).permuted(np.tile(np.arange(size), (draws, 1)), axis=1)


def _test(terms: Sequence[Term]) -> list[float]:
    """Return the chance that the sum is as far from 0 as observed, and the least such chance."""
    if not terms:
        return [1.0, 1.0]
    terms = _merged(terms)
    if len(terms) == 1:
        observed, sums = terms[0]
        chances, slack = np.full(len(sums), 1 / len(sums)), 1e-9 * abs(sums).max()
    else:
        observed, sums, chances, slack = _convolved(terms)
    distances = abs(sums)
    tails = [chances[distances >= far - slack].sum() for far in (abs(observed), distances.max())]
    # Rounded, so that a p of exactly 0.05 does not pass as a smaller one.
    return [min(max(float(f"{tail:.10g}"), _LEAST_P), 1.0) for tail in tails]


def _merged(terms: Sequence[Term]) -> list[Term]:
    """Add terms together for as long as all of their sums can be listed."""
    merged = [terms[0]]
    for term in terms[1:]:
        last = merged[-1]
        if len(last.shuffled) * len(term.shuffled) <= _MOST_TO_LIST:
            sums = np.add.outer(term.shuffled, last.shuffled).ravel()
            merged[-1] = Term(last.observed + term.observed, sums)
        else:
            merged.append(term)
    return merged


def _convolved(terms: Sequence[Term]) -> tuple[float, Numbers, Numbers, float]:
    """Round the terms to a grid, and return the distribution of their sum, in steps of the grid.

    The result holds the observed sum, the possible sums, their chances, and how far rounding may
    have moved two equal sums apart.
    """
    width = sum(np.ptp(term.shuffled) for term in terms)
    size = _GRID * (1 + len(terms) // 64)
    step = width / (size - len(terms) - 1)
    spectrum = np.ones(size // 2 + 1, complex)
    observed = lowest = highest = 0
    for term in terms:
        places = np.rint(term.shuffled / step).astype(int)
        observed += round(term.observed / step)
        lowest += places.min()
        highest += places.max()
        spectrum *= np.fft.rfft(np.bincount(places - places.min()) / len(places), size)
    sums = np.arange(lowest, highest + 1, dtype=float)
    return observed, sums, np.fft.irfft(spectrum, size)[: len(sums)], 2 * math.sqrt(len(terms))
