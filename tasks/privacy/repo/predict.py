"""Write each model's logits for the images under attack. Members and others arrive mixed."""

import experiment
import numpy as np
import torch

if __name__ == "__main__":
    models = torch.load(experiment.OUT / "models.pt", weights_only=False)
    batches = experiment.load("held_out")["images"].split(256)
    with torch.no_grad():
        logits = [torch.cat([model.eval()(batch) for batch in batches]) for model in models]
    np.save(experiment.OUT / "logits.npy", torch.stack(logits).cpu().numpy())
