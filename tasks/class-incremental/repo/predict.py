"""Label the held-out images with one phase's state: the last few one by one, then all."""

import experiment
import numpy as np
import torch

if __name__ == "__main__":
    torch.backends.cudnn.allow_tf32 = False  # its rounding could make the two answers differ
    learner = torch.load(experiment.OUT / "state.pt", weights_only=False).eval()
    images = experiment.load("held_out")["images"]
    batches = [*images[-experiment.SETTINGS["asked_alone"] :].clone().split(1), *images.split(100)]
    with torch.no_grad():
        answers = torch.cat([learner(batch).argmax(dim=1) for batch in batches])
    np.save(experiment.OUT / "answers.npy", answers.cpu().numpy())
