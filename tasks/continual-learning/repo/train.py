"""Learn the context whose number, 1 to 5, is the argument."""

import shutil
import sys

import experiment
import numpy as np
import torch
from kept_images import count_kept
from method.learner import Learner


def empty_output() -> None:
    """Remove whatever the learner wrote, so that only its state is handed on."""
    for path in experiment.OUT.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def main(context: int) -> None:
    state, counts = experiment.OUT / "model.pt", experiment.OUT / "kept.npy"
    torch.manual_seed(5 * experiment.SEED + context)
    kept = [] if context == 1 else list(np.load(counts))
    learner = Learner() if context == 1 else torch.load(state, weights_only=False)
    data = experiment.load(f"context-{context}")
    learner.to(experiment.DEVICE).learn(data["images"], data["labels"])
    empty_output()
    torch.save(learner, state)
    np.save(counts, [*kept, count_kept(learner, data["images"])])


if __name__ == "__main__":
    main(int(sys.argv[1]))
