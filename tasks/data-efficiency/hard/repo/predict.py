"""Ask each domain's saved function for the embeddings of that domain's held-out images."""

import pickle

import numpy as np
import runner

if __name__ == "__main__":
    models = pickle.loads((runner.OUT / "model.pickle").read_bytes())
    for domain, images in runner.load("held_out").items():
        np.save(runner.OUT / f"{domain}.npy", runner.ask(models[domain], images).numpy())
