"""Learn the phase whose number, 1 to 6, is the argument."""

import sys

import experiment
import numpy as np
import torch
from experiment import DEVICE, OUT
from method.learner import Learner


def main(phase: int) -> None:
    torch.manual_seed(6 * experiment.SEED + phase)
    new = experiment.load(f"phase-{phase}")
    images, labels = new["images"], new["labels"]
    if phase == 1:
        learner = Learner()
    else:
        learner = torch.load(OUT / "state.pt", weights_only=False)
        with np.load(OUT / "exemplars.npz") as old:
            images = torch.cat([torch.from_numpy(old["images"]).to(DEVICE) / 255, images])
            labels = torch.cat([torch.from_numpy(old["labels"]).to(DEVICE), labels])
    rows = learner.to(DEVICE).learn(images, labels)
    torch.save(learner, OUT / "state.pt")
    np.save(OUT / "rows.npy", torch.as_tensor(rows).cpu().numpy())


if __name__ == "__main__":
    main(int(sys.argv[1]))
