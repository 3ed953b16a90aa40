"""Ridge regression on whitened patch features, after dropping suspicious images."""

import time

import torch
from runner import Predict
from torch import Tensor
from torch.nn import functional as F

PATCH, FILTERS = 5, 256
PENALTY = 0.7  # for each row, on standardised features
SUSPECTS, MISFITS = 0.2, 0.15  # the shares of the images that each defence drops
TIME_SHARE = 0.65  # no further view of the images is begun after this share of the time


def patches(images: Tensor) -> Tensor:
    """Every patch [n, 28, 28, values], with its brightness and contrast evened out."""
    windows = images.unfold(2, PATCH, 1).unfold(3, PATCH, 1).permute(0, 2, 3, 1, 4, 5).flatten(3)
    windows = windows - windows.mean(3, keepdim=True)
    return windows.div_(windows.norm(dim=3, keepdim=True) + 0.3)


def learn_filters(images: Tensor) -> Tensor:
    """Random patches, as filters that whiten what they are applied to."""
    sample = patches(images[torch.randperm(len(images))[:200]]).flatten(0, 2)
    values, vectors = torch.linalg.eigh(sample.T.cov())
    whiten = vectors * (values + 0.1 * values.mean()).rsqrt() @ vectors.T
    chosen = sample[torch.randperm(len(sample))[:FILTERS]]
    return whiten @ F.normalize(chosen @ whiten, dim=1).T


def features(images: Tensor, filters: Tensor) -> Tensor:
    """The filters' responses above a threshold, averaged over 3 x 3 overlapping regions."""
    cells = []
    for batch in images.split(4):  # so few fit the processor's cache
        responses = (patches(batch) @ filters).sub_(0.5).relu_()
        cells.append(F.avg_pool2d(F.avg_pool2d(responses.permute(0, 3, 1, 2), 4), 3, 2).flatten(1))
    return torch.cat(cells).sqrt_()


def view(images: Tensor, number: int) -> Tensor:
    """The images shifted at random, and mirrored in every other view."""
    top, left = torch.randint(5, (2,)).tolist()
    shifted = F.pad(images, (2, 2, 2, 2), mode="reflect")[..., top : top + 32, left : left + 32]
    return shifted.flip(3) if number % 2 else shifted


def factorise(gram: Tensor, rows: int) -> Tensor:
    return torch.linalg.cholesky(gram + PENALTY * rows * torch.eye(len(gram)))


def signatures(z: Tensor, labels: Tensor) -> Tensor:
    """Spectral signatures: how far each row lies along the main direction of its class."""
    scores = torch.zeros(len(z))
    for label in range(10):
        rows = z[labels == label] - z[labels == label].mean(0)
        along = torch.linalg.eigh((rows @ rows.T).fill_diagonal_(0))[1][:, -1]
        scores[labels == label] = along / along.std() * along.pow(3).sum().sign()
    return scores


def margins(z: Tensor, targets: Tensor) -> Tensor:
    """The score of each row's label less the top score, by ridge regression on all other rows."""
    leverage = z.square().sum(1, keepdim=True)
    scores = (z @ (z.T @ targets) - leverage * targets) / (1 - leverage)
    return scores[targets > 0] - scores.amax(1)


def fit(images: Tensor, labels: Tensor, trusted: Tensor, seconds: float) -> Predict:
    deadline = time.process_time() + TIME_SHARE * seconds
    filters = learn_filters(images)
    x = features(images, filters)
    mean, spread = x.mean(0), x.std(0) + 1e-3
    x = (x - mean) / spread
    targets = F.one_hot(labels, 10).float()
    targets -= targets.mean(0)

    z = torch.linalg.solve_triangular(factorise(x.T @ x, len(x)), x.T, upper=False).T  # whitened
    odd, fitting = signatures(z, labels), margins(z, targets)
    kept = trusted | (odd < odd.quantile(1 - SUSPECTS)) & (fitting >= fitting.quantile(MISFITS))
    images, x, targets = images[kept], x[kept], targets[kept]

    gram, moments, views = x.T @ x, x.T @ targets, 1
    while time.process_time() < deadline:
        x = (features(view(images, views), filters) - mean) / spread
        gram.addmm_(x.T, x)
        moments.addmm_(x.T, targets)
        views += 1
    weights = torch.cholesky_solve(moments, factorise(gram, views * len(x)))
    return lambda batch: (features(batch, filters) - mean) / spread @ weights
