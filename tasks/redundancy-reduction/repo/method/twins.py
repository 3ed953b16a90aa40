"""Barlow Twins (Zbontar et al., 2021): make two views agree, in features that are uncorrelated."""

import torch
from experiment import DEVICE, SETTINGS
from torch import Tensor, nn
from torch.nn import functional as F

from method.networks import Encoder, projector
from method.views import random_view


def twins_loss(first: Tensor, second: Tensor) -> Tensor:
    """How far the correlations between two views' projections are from the identity matrix."""
    first, second = (F.batch_norm(z, None, None, training=True) for z in (first, second))
    correlations = first.T @ second / len(first)
    agreement = correlations.diagonal()
    redundancy = correlations.square().sum() - agreement.square().sum()
    return (1 - agreement).square().sum() + SETTINGS["redundancy_weight"] * redundancy


def make_optimizer(network: nn.Module) -> torch.optim.Optimizer:
    rate = SETTINGS["learning_rate"]
    if SETTINGS["optimizer"] == "adam":
        return torch.optim.Adam(network.parameters(), rate, fused=True)
    return torch.optim.SGD(network.parameters(), rate, momentum=0.9, weight_decay=1e-4)


def fit(images: Tensor) -> nn.Module:
    """From images (n, 3, side, side), a module that gives one row of features for each."""
    encoder = Encoder()
    network = nn.Sequential(encoder, projector(encoder.features))
    network.to(DEVICE, memory_format=torch.channels_last)
    optimizer = make_optimizer(network)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, SETTINGS["epochs"])

    size = SETTINGS["batch_size"]
    for epoch in range(SETTINGS["epochs"]):
        for rows in torch.randperm(len(images)).split(size)[: len(images) // size]:
            views = random_view(images[rows.repeat(2)])
            loss = twins_loss(*network(views).chunk(2))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.2f}")
    return encoder
