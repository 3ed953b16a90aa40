"""The nearest class mean of fixed random features, which forgets nothing."""

import numpy as np
import torch
from runner import Predict
from torch import Tensor
from torch.nn import functional as F

FILTERS = 64
WIDTHS = {1: 100, 3: 1024}  # features, by the images' colours: as many as the state has room for


def features(images: Tensor) -> Tensor:
    colours, generator = images.shape[1], torch.Generator().manual_seed(0)
    filters = torch.randn(FILTERS, colours, 5, 5, generator=generator)
    filters -= filters.mean((1, 2, 3), keepdim=True)
    responses = (F.conv2d(batch, filters).relu_() for batch in images.split(50))
    pooled = torch.cat([F.avg_pool2d(each, 7) for each in responses]).sqrt().flatten(1)
    projection = torch.randn(pooled.shape[1], WIDTHS[colours], generator=generator)
    return F.normalize(pooled @ projection) * WIDTHS[colours] ** 0.5


def learn(state: np.ndarray | None, images: Tensor, labels: Tensor, seconds: float) -> np.ndarray:
    seen = features(images)
    means = torch.stack([seen[labels == label].mean(0) for label in labels.unique()])
    rounded = (32 * means).round().clamp(-127, 127).numpy().astype(np.int8)
    return rounded if state is None else np.concatenate([state, rounded])


def classifier(state: np.ndarray) -> Predict:
    means = torch.from_numpy(state) / 32
    return lambda images: -torch.cdist(features(images), means)
