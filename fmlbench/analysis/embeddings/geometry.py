"""Measures the shape of a set of embeddings, given as a matrix with one row for each step."""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.floating]


def spread(vectors: Matrix) -> float:
    """Return the mean distance of the vectors from their centroid."""
    return float(_lengths(_centred(vectors)).mean())


def farthest(vectors: Matrix, origin: Matrix) -> float:
    """Return the largest distance of a vector from `origin`."""
    return float(_lengths(vectors - origin).max())


def cluster_count(vectors: Matrix, cut: float) -> int:
    """Count the clusters that average linkage on cosine distance leaves at the height `cut`.

    Zero vectors have no direction, and together make one more cluster.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    directed = vectors[vectors.any(axis=1)]
    clusters = len(directed)
    if clusters > 1:
        clusters = fcluster(linkage(directed, "average", "cosine"), cut, "distance").max()
    if len(directed) < len(vectors):
        clusters += 1
    return int(clusters)


def participation_ratio(vectors: Matrix) -> float:
    """Return (Σλ)² / Σλ² of the covariance. It comes from traces, which need no eigenvalues."""
    centred = _centred(vectors.astype(float))
    gram = centred @ centred.T if len(centred) < centred.shape[1] else centred.T @ centred
    return float(gram.trace() ** 2 / np.square(gram).sum()) if gram.any() else 0.0


def _lengths(vectors: Matrix) -> Matrix:
    return np.asarray(np.sqrt(np.vecdot(vectors, vectors)), float)


def _centred(vectors: Matrix) -> Matrix:
    # Shifted first, so that equal rows give exactly zero rather than rounding error.
    shifted: Matrix = vectors - vectors[0]
    shifted -= shifted.mean(axis=0)
    return shifted
