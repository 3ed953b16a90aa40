"""Write the features of every image. Training and held-out images arrive mixed."""

import experiment

# isort: split
import numpy as np
import torch

ALONE = 8  # the last images are first asked one by one, and the scorer compares the two answers
BATCH = 250

if __name__ == "__main__":
    encoder = torch.load(experiment.OUT / "encoder.pt", weights_only=False).eval()
    images = experiment.load("held_out")["images"]
    batches = [*images[-ALONE:].clone().split(1), *images.split(BATCH)]
    with torch.no_grad():
        features = torch.cat([encoder(batch).float() for batch in batches])
    np.save(experiment.OUT / "features.npy", features.cpu().numpy())
