"""The classifiers: a plain convolutional network, and a wide residual one."""

import torch
from experiment import DEVICE, SETTINGS
from torch import Tensor, nn


def plain(width: int) -> list[nn.Module]:
    """Convolutions that each halve the side, and a linear layer."""
    layers: list[nn.Module] = []
    side = SETTINGS["side"]
    for after in SETTINGS["channels"]:
        layers += [nn.Conv2d(width, after, 3, padding=1, bias=False), nn.MaxPool2d(2)]
        layers += [nn.BatchNorm2d(after), nn.ReLU()]
        width, side = after, side // 2
    return [*layers, nn.Flatten(), nn.Linear(width * side**2, SETTINGS["classes"])]


class Block(nn.Module):
    """Two convolutions with a shortcut, each after its normalisation."""

    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.activate = nn.Sequential(nn.BatchNorm2d(before), nn.ReLU())
        self.residual = nn.Sequential(
            nn.Conv2d(before, after, 3, stride, padding=1, bias=False),
            nn.BatchNorm2d(after),
            nn.ReLU(),
            nn.Conv2d(after, after, 3, padding=1, bias=False),
        )
        reshapes = before != after or stride != 1
        self.projection = nn.Conv2d(before, after, 1, stride, bias=False) if reshapes else None

    def forward(self, x: Tensor) -> Tensor:
        activated = self.activate(x)
        return self.residual(activated) + (self.projection(activated) if self.projection else x)


def wide_resnet(colours: int) -> list[nn.Module]:
    """A wide residual network (Zagoruyko and Komodakis, 2016), on standardised pixels."""
    width, *groups = SETTINGS["channels"]
    layers = [nn.BatchNorm2d(colours, affine=False), nn.Conv2d(colours, width, 3, padding=1)]
    for group, after in enumerate(groups):
        for block in range(SETTINGS["blocks"]):
            layers.append(Block(width, after, stride=2 if group > 0 and block == 0 else 1))
            width = after
    layers += [nn.BatchNorm2d(width), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return [*layers, nn.Linear(width, SETTINGS["classes"])]


def new_network(colours: int) -> nn.Module:
    """The profile's network, for images with this many channels."""
    layers = plain(colours) if SETTINGS["network"] == "plain" else wide_resnet(colours)
    return nn.Sequential(*layers).to(DEVICE, memory_format=torch.channels_last)
