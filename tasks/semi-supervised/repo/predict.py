"""Label the held-out images one at a time. Some are also asked before and after all the others."""

import random

import experiment
import numpy as np
import torch

REPEATS = 200


@torch.no_grad()
def ask(model: torch.nn.Module, images: torch.Tensor) -> list[int]:
    """The best-scoring class of each image, from a call of its own on a batch of one."""
    random.seed(experiment.SEED)
    np.random.seed(experiment.SEED)
    torch.manual_seed(experiment.SEED)
    return [int(model(image.clone()).argmax()) for image in images.split(1)]


if __name__ == "__main__":
    model = torch.load(experiment.OUT / "model.pt", weights_only=False).eval()
    images = experiment.load("held_out")["images"]
    before = ask(model, images[:REPEATS])
    np.save(experiment.OUT / "predictions.npy", ask(model, images))
    np.save(experiment.OUT / "repeats.npy", [before, ask(model, images[:REPEATS])])
