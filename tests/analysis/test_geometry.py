"""The shape of a set of embeddings, against the plain definitions."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from fmlbench.analysis.embeddings.geometry import (
    cluster_count,
    farthest,
    participation_ratio,
    spread,
)


@given(st.integers(2, 12), st.integers(2, 6), st.integers(0, 99))
def test_spread_reach_and_dimension(steps, width, seed):
    vectors = 100 + np.random.default_rng(seed).random((steps, width), np.float32)
    plain = vectors.astype(float)
    eigenvalues = np.linalg.eigvalsh(np.cov(plain.T))
    assert spread(vectors) == approx(np.linalg.norm(plain - plain.mean(axis=0), axis=1).mean())
    assert farthest(vectors, vectors[:1]) == approx(np.linalg.norm(plain - plain[0], axis=1).max())
    assert participation_ratio(vectors) == approx(eigenvalues.sum() ** 2 / (eigenvalues**2).sum())


def test_equal_steps_have_no_spread_and_blank_ones_are_one_cluster():
    same = np.full((7, 3), 0.1, np.float32)
    assert (spread(same), participation_ratio(same), cluster_count(same, 0.015)) == (0, 0, 1)
    vectors = np.array([[0, 0], [0, 0], [1, 0], [9, 0.1], [1, 1]])
    assert [cluster_count(vectors[:n], 0.015) for n in range(1, 6)] == [1, 1, 2, 2, 3]
