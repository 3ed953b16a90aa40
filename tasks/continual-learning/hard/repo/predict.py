"""Make a classifier from each stream's last state, and ask it about held-out images."""

import pickle

import runner

# isort: split
import numpy as np
from method.model import classifier

if __name__ == "__main__":
    for stream in ("characters", "photos"):
        predict = classifier(pickle.loads((runner.OUT / f"{stream}.pickle").read_bytes()))
        answers = runner.ask(predict, runner.load(f"{stream}-held_out")["images"])
        np.save(runner.OUT / f"{stream}.npy", answers.numpy())
