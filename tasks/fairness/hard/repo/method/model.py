"""Whitened patch features and kernel ridge regression, with equal weight for every cell.

A cell is the images of one class in one group.
"""

import torch
from runner import Predict
from torch import Tensor
from torch.nn import functional as F

CLASSES, GROUPS = 7, 4
PATCH, FILTERS, THRESHOLD = 5, 176, 1.0
SAMPLED, ROUNDS = 40_000, 10  # the patches and rounds of k-means
SHARPNESS, RIDGE = 1.0, 1.0


def patches(images: Tensor) -> Tensor:
    """Every grey patch (n, 28 * 28, 25), with its brightness and contrast evened out."""
    found = images.mean(1).unfold(1, PATCH, 1).unfold(2, PATCH, 1).flatten(3).flatten(1, 2)
    found = found - found.mean(2, keepdim=True)
    return found / (found.square().mean(2, keepdim=True) + 0.003).sqrt()


def learn_filters(images: Tensor) -> Tensor:
    """Whiten a sample of patches, and cluster their directions without regard to sign."""
    sample = patches(images).flatten(0, 1)
    sample = sample[torch.randint(len(sample), (SAMPLED,))]
    variances, axes = torch.linalg.eigh(sample.T.cov())
    whitening = axes * (variances + 0.1).rsqrt() @ axes.T
    sample = sample @ whitening
    centres = F.normalize(sample[torch.multinomial(sample.norm(dim=1), FILTERS)])
    for _ in range(ROUNDS):
        nearest = torch.cat([(part @ centres.T).abs_().max(1)[1] for part in sample.split(2000)])
        match = (sample * centres[nearest]).sum(1, keepdim=True)
        centres = F.normalize(centres.index_add(0, nearest, match * sample))
    return whitening @ centres.T


def features(images: Tensor, filters: Tensor) -> Tensor:
    """The strength of each filter in 4 x 4 overlapping regions."""
    near = torch.exp(-((torch.arange(28) - torch.linspace(3, 24, 4)[:, None]) ** 2) / 24)
    near = near / near.sum(1, keepdim=True)
    pooling = torch.kron(near, near)
    pooled = [
        pooling @ (patches(part) @ filters).abs_().sub_(THRESHOLD).relu_()
        for part in images.split(10)
    ]
    return torch.cat(pooled).flatten(1).sqrt()


def kernel(first: Tensor, second: Tensor) -> Tensor:
    """A Gaussian kernel, for rows of length 1."""
    return (first @ second.T).sub_(1).mul_(SHARPNESS).exp_()


def fit(images: Tensor, labels: Tensor, groups: Tensor, seconds: float) -> Predict:
    filters = learn_filters(images)
    views = [images, images.flip(3)]
    known = features(torch.cat(views), filters)
    centre = known.mean(0)
    known = F.normalize(known - centre)

    cells = (labels * GROUPS + groups).repeat(len(views))
    weights = 1 / cells.bincount()[cells]
    system = kernel(known, known)
    system.diagonal().add_(RIDGE * weights.mean() / weights)
    targets = F.one_hot(cells // GROUPS, CLASSES) - 1 / CLASSES
    solution = torch.cholesky_solve(targets, torch.linalg.cholesky(system))
    return lambda batch: kernel(F.normalize(features(batch, filters) - centre), known) @ solution
