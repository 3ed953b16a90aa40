"""Call `fit`, and save the weights that it returns. Nothing else reaches the scorer."""

import numpy as np
import runner

# isort: split
from method.model import fit
from network import Network

if __name__ == "__main__":
    data = runner.load("train")
    weights = fit(**data, seconds=runner.seconds_left())
    network = Network()
    network.load_state_dict(weights)
    for name, tensor in network.state_dict().items():
        np.save(runner.OUT / f"{name}.npy", tensor.numpy())
