"""Empirical risk minimisation: the mean loss over a batch from each environment."""

import torch
from experiment import DEVICE, SETTINGS
from torch import Tensor, nn
from torch.nn import functional as F

from method.networks import digit_network

LEARNING_RATE = 1e-3
BATCH_SIZE = 64  # from each environment


def draw_batch(images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    rows = torch.randint(len(labels), (BATCH_SIZE,))
    return images[rows], labels[rows]


def fit(environments: list[tuple[Tensor, Tensor]]) -> nn.Module:
    """From each environment's images (n, 2, side, side) and labels, a module that gives logits."""
    model = digit_network(SETTINGS["channels"]).to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE)
    for step in range(SETTINGS["steps"]):
        batches = [draw_batch(images, labels) for images, labels in environments]
        risks = torch.stack([F.cross_entropy(model(images), labels) for images, labels in batches])
        optimizer.zero_grad()
        risks.mean().backward()
        optimizer.step()
        if step % 100 == 0:
            print(f"step {step}: loss by environment", *(f"{r:.3f}" for r in risks.tolist()))
    return model
