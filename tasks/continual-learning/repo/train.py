"""Learn the context whose number, 1 to 5, is the argument."""

import sys

import experiment
import torch
from method.learner import Learner


def main(context: int) -> None:
    state = experiment.OUT / "model.pt"
    torch.manual_seed(5 * experiment.SEED + context)
    learner = Learner() if context == 1 else torch.load(state, weights_only=False)
    data = experiment.load(f"context-{context}")
    learner.to(experiment.DEVICE).learn(data["images"], data["labels"])
    torch.save(learner, state)


if __name__ == "__main__":
    main(int(sys.argv[1]))
