"""The classifier: a small network trained from scratch, or a ResNet-50 pretrained on ImageNet."""

import os
from itertools import pairwise
from pathlib import Path

import torch
from experiment import SETTINGS
from torch import Tensor, nn
from torchvision.models import resnet50


class Normalise(nn.Module):
    """Standardise each colour by ImageNet's mean and standard deviation."""

    def forward(self, images: Tensor) -> Tensor:
        mean = images.new_tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
        deviation = images.new_tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
        return (images - mean) / deviation


def small_backbone() -> tuple[nn.Module, int]:
    """The network, and the number of its features."""
    channels = SETTINGS["channels"]
    layers: list[nn.Module] = []
    for before, after in pairwise([3, *channels]):
        convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
        layers += [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(after), nn.ReLU()]
    side = SETTINGS["side"] // 2 ** len(channels)
    return nn.Sequential(*layers, nn.Flatten()), channels[-1] * side**2


def pretrained_backbone() -> tuple[nn.Module, int]:
    """The network, and the number of its features. Only the full profile has its weights."""
    network = resnet50()
    weights = Path(os.environ["FMLBENCH_DATA"], "pretrained", "resnet50.pth")
    network.load_state_dict(torch.load(weights, map_location="cpu"))
    network.fc = nn.Identity()
    return network, 2048


def classifier() -> nn.Sequential:
    build = {"small": small_backbone, "resnet50": pretrained_backbone}[SETTINGS["backbone"]]
    backbone, features = build()
    return nn.Sequential(Normalise(), backbone, nn.Linear(features, SETTINGS["classes"]))
