"""Ask the saved function about the images in the named part of the data."""

import pickle
import sys

import numpy as np
import runner

if __name__ == "__main__":
    predict = pickle.loads((runner.OUT / "model.pickle").read_bytes())
    answers = runner.ask(predict, runner.load(sys.argv[1])["images"])
    np.save(runner.OUT / "answers.npy", answers.numpy())
