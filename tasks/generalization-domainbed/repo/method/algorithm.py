"""Trains DomainBed's ERM with its default hyperparameters. This file is not editable."""

import allow_torchvision  # noqa: F401
import torch
from domainbed import algorithms, hparams_registry
from experiment import DEVICE, SETTINGS
from torch import Tensor, nn


def as_inputs(images: Tensor) -> Tensor:
    """The images as the algorithm gets them. DomainBed picks its network by their shape."""
    return images.flatten(1) if SETTINGS["flat"] else images


class Predictor(nn.Module):
    """Gives an algorithm's logits for images."""

    def __init__(self, algorithm: algorithms.Algorithm) -> None:
        super().__init__()
        self.algorithm = algorithm

    def forward(self, images: Tensor) -> Tensor:
        return self.algorithm.predict(as_inputs(images))


def draw_batch(images: Tensor, labels: Tensor, size: int) -> tuple[Tensor, Tensor]:
    rows = torch.randint(len(labels), (size,))
    return as_inputs(images[rows]), labels[rows]


def fit(environments: list[tuple[Tensor, Tensor]]) -> nn.Module:
    """From each environment's images (n, 2, side, side) and labels, a module that gives logits."""
    hparams = hparams_registry.default_hparams("ERM", "ColoredMNIST") | SETTINGS["hparams"]
    input_shape = tuple(as_inputs(environments[0][0]).shape[1:])
    algorithm = algorithms.ERM(input_shape, 2, len(environments), hparams).to(DEVICE)
    for step in range(SETTINGS["steps"]):
        batches = [draw_batch(*each, hparams["batch_size"]) for each in environments]
        reported = algorithm.update(batches, None)
        if step % 100 == 0:
            print(f"step {step}: {reported}")
    return Predictor(algorithm)
