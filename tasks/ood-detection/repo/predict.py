"""Write a class and a score for each image of the given part, "audit" or "held_out"."""

import sys

import experiment
import numpy as np
import torch

if __name__ == "__main__":
    images = experiment.load(sys.argv[1])["images"]
    detector = torch.load(experiment.OUT / "detector.pt", weights_only=False).eval()
    with torch.no_grad():
        answers = [detector(image) for image in images.split(1)]
    np.save(experiment.OUT / "predictions.npy", [int(label) for label, _ in answers])
    np.save(experiment.OUT / "scores.npy", [float(score) for _, score in answers])
