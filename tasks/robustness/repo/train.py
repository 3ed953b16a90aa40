"""Fit the model on the poisoned digits."""

import experiment
import torch
from method.defence import fit

if __name__ == "__main__":
    train = experiment.load("train")
    model = fit(train["images"].cpu().numpy(), train["labels"].cpu().numpy())
    torch.save(model.to(experiment.DEVICE), experiment.OUT / "model.pt")
