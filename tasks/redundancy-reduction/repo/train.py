"""Fit the encoder on the unlabelled training images."""

import experiment

# isort: split
import torch
from method.twins import fit

if __name__ == "__main__":
    torch.save(fit(experiment.load("train")["images"]), experiment.OUT / "encoder.pt")
