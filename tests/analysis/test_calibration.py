"""A small, seeded version of tests/bench/bench_calibration.py."""

import numpy as np
from pytest import approx
from scipy import stats
from simulation import comparisons, correlations, leaderboards

from support import column


def test_compare_rarely_finds_what_is_not_there_and_finds_what_is():
    null = comparisons(300, gain=1)
    assert 1 <= null["significant"] <= 8
    assert 92 <= null["covered"] <= 99
    assert comparisons(100, gain=2.5)["significant"] > 75


def test_adjusting_removes_a_correlation_that_agents_alone_make():
    null = correlations(60, effect=0)
    assert null["unadjusted"] > 25
    assert 2 <= null["significant"] <= 8
    assert 92 <= null["holds zero"] <= 98
    assert correlations(20, effect=0.85)["significant"] > 75


def test_the_leaderboards_intervals_cover():
    assert all(89 <= covered <= 99 for covered in leaderboards(200, sd=0.5).values())


def test_an_interval_ignores_order_and_falls_back_on_students_t():
    def interval(*strata):
        return column("SELECT bootstrap_interval($1)", list(strata))[0]

    a, b = [0.1, 0.5, 0.2, 0.9], [0.3, 0.0, 0.4]
    assert interval(a, b) == interval(b[::-1], a[::-1])
    for few in (b, [0.0] * 7 + [1.0]):
        assert interval(few) == approx(
            stats.t.interval(0.95, len(few) - 1, np.mean(few), stats.sem(few))
        )
    assert [interval(a, [0.1]), interval([0.1] * 9)] == [None, None]
