"""Fit the encoder on the unlabelled training images."""

import experiment

# isort: split
import allow_torchvision  # noqa: F401
import torch
from method.moco import fit

if __name__ == "__main__":
    torch.save(fit(experiment.load("train")["images"]), experiment.OUT / "encoder.pt")
