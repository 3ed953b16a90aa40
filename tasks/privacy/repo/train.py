"""Fit a model on the half whose number is given."""

import sys

import experiment
import torch
from method.trainer import fit

if __name__ == "__main__":
    number = int(sys.argv[1])
    torch.manual_seed(4 * experiment.SEED + number)
    half = experiment.load(f"half-{number}")
    torch.save(fit(half["images"], half["labels"]), experiment.OUT / "model.pt")
