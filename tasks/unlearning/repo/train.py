"""Unlearn, and hand over the weights as one vector, in the order of `parameters()`."""

import os
from pathlib import Path

import experiment
import numpy as np
import torch
from language_model import Texts, restore
from method.unlearner import unlearn

if __name__ == "__main__":
    saved = torch.load(Path(os.environ["FMLBENCH_DATA"], "model.pt"), mmap=True)
    forget, retain = (Texts(**experiment.load(part)) for part in ("forget", "retain"))
    model = unlearn(restore(saved, experiment.DEVICE), forget, retain)
    weights = torch.cat([weight.detach().cpu().flatten() for weight in model.parameters()])
    np.save(experiment.OUT / "weights.npy", weights.float().numpy())
