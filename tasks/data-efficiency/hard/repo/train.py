"""Call `fit` on each domain's base images, and save the functions that it returns."""

import runner

# isort: split
import cloudpickle
from method.model import fit

DOMAINS = ("characters", "objects", "drawings")

if __name__ == "__main__":
    data, models = runner.load("train"), {}
    for domain in DOMAINS:
        models[domain] = fit(domain, data[domain], data[f"{domain}_labels"], runner.seconds_left())
    (runner.OUT / "model.pickle").write_bytes(cloudpickle.dumps(models))
