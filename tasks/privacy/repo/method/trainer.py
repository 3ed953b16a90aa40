"""Plain SGD with a short warm-up and a cosine decay: no defence."""

import math

import torch
from experiment import DEVICE, SETTINGS
from torch import Tensor, nn
from torch.nn import functional as F

from method.wide_resnet import wide_resnet

WARM_UP = 0.01  # of all steps


def learning_rate(progress: float) -> float:
    peak: float = SETTINGS["peak_rate"]
    return peak * min(1, progress / WARM_UP) * (1 + math.cos(math.pi * progress)) / 2


def fit(images: Tensor, labels: Tensor) -> nn.Module:
    """From one half's images (n, 3, side, side) and labels, a module that gives logits."""
    model = wide_resnet(SETTINGS["blocks"], SETTINGS["channels"])
    model.to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
    batches = [
        rows
        for _ in range(SETTINGS["epochs"])
        for rows in torch.randperm(len(labels)).split(SETTINGS["batch_size"])
    ]
    for step, rows in enumerate(batches, start=1):
        optimizer.param_groups[0]["lr"] = learning_rate(step / len(batches))
        loss = F.cross_entropy(model(images[rows]), labels[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"last training loss {loss.item():.4f}")
    return model
