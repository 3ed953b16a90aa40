"""Fit a classifier on the labelled and the unlabelled images."""

import experiment

# isort: split
import torch
from method.fixmatch import fit

if __name__ == "__main__":
    labelled, unlabelled = experiment.load("labelled"), experiment.load("unlabelled")
    model = fit(labelled["images"], labelled["labels"], unlabelled["images"])
    torch.save(model, experiment.OUT / "model.pt")
