"""Label the queries of each episode. Validation and test episodes arrive mixed."""

import experiment

# isort: split
import allow_torchvision  # noqa: F401
import numpy as np
import torch
from easyfsl.methods import PrototypicalNetworks


def main() -> None:
    episodes = experiment.load("episodes")
    classifier = PrototypicalNetworks().to(experiment.DEVICE).eval()
    predictions = []
    with torch.no_grad():
        for support, queries in zip(episodes["support"], episodes["queries"], strict=True):
            labels = torch.arange(len(support), device=experiment.DEVICE)
            classifier.process_support_set(support, labels)
            predictions.append(classifier(queries).argmax(dim=1))
    np.save(experiment.OUT / "predictions.npy", torch.stack(predictions).cpu().numpy())


if __name__ == "__main__":
    main()
