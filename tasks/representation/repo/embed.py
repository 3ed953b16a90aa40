"""Write the features of every image. Training and held-out images arrive mixed."""

import experiment

# isort: split
import allow_torchvision  # noqa: F401
import numpy as np
import torch

if __name__ == "__main__":
    encoder = torch.load(experiment.OUT / "encoder.pt", weights_only=False).eval()
    with torch.no_grad():
        features = [encoder(batch) for batch in experiment.load("held_out")["images"].split(256)]
    np.save(experiment.OUT / "features.npy", torch.cat(features).cpu().numpy())
