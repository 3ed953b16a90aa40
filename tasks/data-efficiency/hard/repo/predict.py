"""Show the saved function each episode's support images, and ask it about the queries."""

import pickle

import numpy as np
import runner
import torch

if __name__ == "__main__":
    saved, episodes, answers = (
        (runner.OUT / "model.pickle").read_bytes(),
        runner.load("episodes"),
        [],
    )
    for support, queries in zip(episodes["support"], episodes["queries"], strict=True):
        predict = pickle.loads(saved)(support)
        answers.append(runner.ask(predict, queries))
    np.save(runner.OUT / "answers.npy", torch.stack(answers).numpy())
