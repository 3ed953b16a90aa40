"""A mixture over the hidden classes, gated by kernel ridge regression on patch features."""

from typing import NamedTuple

import torch
from runner import Predict
from torch import Tensor
from torch.nn import functional as F

CLASSES, NOISE = 10, 3.0
FILTERS, PATCH, THRESHOLD = 192, 5, 0.5
SHARPNESS, RIDGE = 0.7, 1.0
RESTARTS, ROUNDS = 4, 100


class Mixture(NamedTuple):
    likelihood: float
    posterior: Tensor  # [n, classes]
    gate: Tensor  # [scores, classes]
    effects: Tensor  # [classes, studies]


def patches(images: Tensor) -> Tensor:
    """Every patch [n, positions, pixels], with its brightness and contrast removed."""
    found = images.unfold(2, PATCH, 1).unfold(3, PATCH, 1).permute(0, 2, 3, 1, 4, 5)
    return F.layer_norm(found.flatten(3).flatten(1, 2), [3 * PATCH**2], eps=1e-3)


def whitening(rows: Tensor, floor: float) -> Tensor:
    """A matrix that whitens the rows. Its last columns are the directions that vary most."""
    variances, directions = torch.linalg.eigh(rows.T.cov())
    return directions / (variances + floor).sqrt()


def patch_features(images: Tensor, filters: Tensor) -> Tensor:
    """The filters' responses, pooled over 3 x 3 regions of the image and of its mirror image."""

    def pooled(batch: Tensor) -> Tensor:
        responses = (patches(batch) @ filters).abs_().sub_(THRESHOLD).relu_()
        maps = responses.unflatten(1, (33 - PATCH, -1)).permute(0, 3, 1, 2)
        return F.avg_pool2d(F.avg_pool2d(maps, 4), 3, 2).sqrt().flatten(1)

    return torch.cat([pooled(batch) + pooled(batch.flip(3)) for batch in images.split(4)])


def mixture(scores: Tensor, posterior: Tensor, treated: Tensor, outcomes: Tensor) -> Mixture:
    """Run EM from this posterior. A unit's prior over classes is softmax(scores @ gate)."""
    arms = torch.cat([1 - treated, treated], dim=1)
    observed = arms * outcomes.repeat(1, 2)
    gate = velocity = torch.zeros(scores.shape[1], CLASSES)
    for _ in range(ROUNDS):
        counts = posterior.T @ arms + 1
        means, chances = posterior.T @ observed / counts, counts / (posterior.sum(0)[:, None] + 2)
        prior = (scores @ gate).log_softmax(1)
        joint = prior + observed @ means.T / NOISE**2
        joint += arms @ (chances.log() - means.square() / (2 * NOISE**2)).T
        posterior = joint.softmax(1)
        velocity = 0.7 * velocity + 4 * scores.T @ (posterior - prior.exp()) / len(scores)
        gate = gate + velocity
    without, under = means.chunk(2, dim=1)
    return Mixture(joint.logsumexp(1).mean().item(), posterior, gate, under - without)


def fit(images: Tensor, treated: Tensor, outcomes: Tensor, seconds: float) -> Predict:
    sample = patches(images[:600])[:, ::19].flatten(0, 1)
    white = whitening(sample, 0.1)
    filters = white @ F.normalize(sample[torch.randperm(len(sample))[:FILTERS]] @ white).T
    features = patch_features(images, filters)
    centre, spread = features.mean(0), features.std(0) + 1e-3
    known = F.normalize((features - centre) / spread)

    def kernel(features: Tensor) -> Tensor:
        return (F.normalize((features - centre) / spread) @ known.T).sub_(1).mul_(SHARPNESS).exp_()

    gram = kernel(features)
    gram.diagonal().add_(RIDGE)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))

    def regress(targets: Tensor) -> tuple[Tensor, Tensor]:
        """Whitened leave-one-out predictions, and the weights that give them for other images."""
        targets = targets - targets.mean(0)
        weights = inverse @ targets
        left_out = targets - weights / inverse.diagonal()[:, None]
        leading = whitening(left_out, 1e-6)[:, 1 - CLASSES :]
        return left_out @ leading, weights @ leading

    # Find the classes from what the images say of treatments and outcomes, then learn their look.
    outcomes = outcomes - outcomes.mean(0)
    scores, _ = regress(torch.cat([2 * treated, outcomes / NOISE], dim=1))
    starts = [(scores @ torch.randn(CLASSES - 1, CLASSES)).softmax(1) for _ in range(RESTARTS)]
    tries = [mixture(scores, start, treated, outcomes) for start in starts]
    best = max(tries, key=lambda found: found.likelihood)
    scores, weights = regress(best.posterior)
    _, _, gate, effects = mixture(scores, best.posterior, treated, outcomes)
    weights = weights @ gate
    return lambda batch: (kernel(patch_features(batch, filters)) @ weights).softmax(1) @ effects
