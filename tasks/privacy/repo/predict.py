"""Write the model's logits for the images under attack. Members and others arrive mixed."""

import experiment
import numpy as np
import torch

if __name__ == "__main__":
    model = torch.load(experiment.OUT / "model.pt", weights_only=False).eval()
    with torch.no_grad():
        logits = [model(batch) for batch in experiment.load("held_out")["images"].split(256)]
    np.save(experiment.OUT / "answers.npy", torch.cat(logits).cpu().numpy())
