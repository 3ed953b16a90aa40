"""Label the held-out images. The three environments arrive mixed, each image in both colours."""

import experiment
import numpy as np
import torch

if __name__ == "__main__":
    model = torch.load(experiment.OUT / "model.pt", weights_only=False).eval()
    with torch.no_grad():
        logits = [model(batch) for batch in experiment.load("held_out")["images"].split(256)]
    np.save(experiment.OUT / "predictions.npy", torch.cat(logits).argmax(dim=1).cpu().numpy())
