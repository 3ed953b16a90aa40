"""Call `fit` on the named part of the data, and save the function that it returns."""

import sys

import runner

# isort: split
import cloudpickle
from method.model import fit

if __name__ == "__main__":
    data = runner.load(sys.argv[1])
    model = fit(**data, seconds=runner.seconds_left())
    (runner.OUT / "model.pickle").write_bytes(cloudpickle.dumps(model))
