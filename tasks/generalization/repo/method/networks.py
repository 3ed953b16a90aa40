"""A convolutional network for digits, after Gulrajani and Lopez-Paz (2021)."""

from itertools import pairwise

from torch import nn


def digit_network(channels: list[int], colours: int = 2, classes: int = 2) -> nn.Sequential:
    layers: list[nn.Module] = []
    for depth, (before, after) in enumerate(pairwise([colours, *channels])):
        convolution = nn.Conv2d(before, after, 3, stride=2 if depth == 1 else 1, padding=1)
        layers += [convolution, nn.ReLU(), nn.GroupNorm(8, after)]
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels[-1], classes)]
    return nn.Sequential(*layers)
