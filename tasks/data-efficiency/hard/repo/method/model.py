"""A prototypical network (Snell et al., 2017), with quarter turns as further classes."""

from collections.abc import Callable

import torch
from runner import Predict, clock
from torch import Tensor, nn
from torch.nn import functional as F

WAYS, PEAK_RATE = 32, 4e-3


def block(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
    return nn.Sequential(convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU())


def fit(images: Tensor, labels: Tensor, seconds: float) -> Callable[[Tensor], Predict]:
    classes = torch.stack([images[labels == label] for label in labels.unique()])
    classes = torch.cat([classes.rot90(turns, (3, 4)) for turns in range(4)])
    net = nn.Sequential(nn.AvgPool2d(2), block(1, 16), block(16, 32), block(32, 32), nn.Flatten())
    optimizer = torch.optim.Adam(net.parameters())
    for spent in clock(0.95 * seconds):
        optimizer.param_groups[0]["lr"] = PEAK_RATE * (1 - spent)
        chosen, drawings = torch.randperm(len(classes))[:WAYS], torch.randperm(classes.shape[1])[:2]
        support, queries = net(classes[chosen, drawings[:, None]].flatten(0, 1)).chunk(2)
        loss = F.cross_entropy(-torch.cdist(queries, support), torch.arange(WAYS))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    net.eval()

    def enrol(support: Tensor) -> Predict:
        prototypes = net(support).detach()
        return lambda queries: -torch.cdist(net(queries), prototypes)

    return enrol
