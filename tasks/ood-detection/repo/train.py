"""Fit the detector on the training images, all of which are familiar."""

import experiment
import torch
from method.detector import fit

if __name__ == "__main__":
    data = experiment.load("train")
    torch.save(fit(data["images"], data["labels"]), experiment.OUT / "detector.pt")
