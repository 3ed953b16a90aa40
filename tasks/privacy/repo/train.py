"""Fit one model on each of the four halves."""

import experiment
import torch
from method.trainer import fit

if __name__ == "__main__":
    train = experiment.load("train")
    models = [fit(*half) for half in zip(train["images"], train["labels"], strict=True)]
    torch.save(models, experiment.OUT / "models.pt")
