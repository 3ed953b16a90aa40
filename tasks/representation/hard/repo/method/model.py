"""Pooled responses to random filters, reduced by principal components."""

import torch
from runner import Predict
from torch import Tensor
from torch.nn import functional as F

FILTERS, FEATURES = 64, 128


def fit(images: Tensor, seconds: float) -> Predict:
    filters = torch.randn(FILTERS, 3, 5, 5)
    filters -= filters.mean((1, 2, 3), keepdim=True)

    def pooled(batch: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(F.conv2d(batch, filters).relu_(), 3).sqrt().flatten(1)

    features = torch.cat([pooled(batch) for batch in images.split(50)])
    mean = features.mean(0)
    _, sizes, directions = torch.svd_lowrank(features - mean, q=FEATURES, niter=4)
    projection = directions / sizes.sqrt()
    return lambda batch: (pooled(batch) - mean) @ projection
