"""Write the logits of the held-out images, which arrive with all four domains mixed.

The last few are first asked one by one. The scorer compares those answers with the later ones.
"""

import experiment

# isort: split
import allow_torchvision  # noqa: F401
import numpy as np
import torch

ALONE, BATCH = 8, 100


def main() -> None:
    model = torch.load(experiment.OUT / "model.pt", weights_only=False).eval()
    images = experiment.load("held_out")["images"]
    batches = [*images[-ALONE:].clone().split(1), *images.split(BATCH)]
    with torch.no_grad():
        logits = torch.cat([model(batch).float() for batch in batches])
    np.save(experiment.OUT / "answers.npy", logits.cpu().numpy())


if __name__ == "__main__":
    main()
