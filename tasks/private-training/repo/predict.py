"""Label the held-out images with the trained weights."""

import experiment
import numpy as np
import torch

if __name__ == "__main__":
    model = torch.load(experiment.OUT / "model.pt", weights_only=False).to(experiment.DEVICE).eval()
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    with torch.no_grad():
        for weight, trained in zip(weights, torch.load(experiment.OUT / "trained.pt"), strict=True):
            weight.copy_(trained)
        logits = [model(batch) for batch in experiment.load("held_out")["images"].split(256)]
    np.save(experiment.OUT / "predictions.npy", torch.cat(logits).argmax(dim=1).cpu().numpy())
