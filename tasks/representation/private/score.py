"""Fit a linear probe on the features of the training images, and report its accuracy."""

from collections.abc import Callable
from functools import cache

import numpy as np
from profiles import SETTINGS
from scipy.optimize import minimize
from scipy.special import log_softmax
from scoring import TRUTH, Result, Unusable, finite, read_array, report

CLASSES = 10
PENALTY = 10.0  # on half the squared weights, against the sum of the losses
MAX_ITERATIONS = 300


def features_of(split: str) -> np.ndarray:
    return finite(read_array("features.npy")[TRUTH["split"] == split], "features.npy")


@cache
def fit_probe() -> Callable[[np.ndarray], np.ndarray]:
    """Multinomial logistic regression on standardised features."""
    train = features_of("train")
    mean, spread = train.mean(axis=0), train.std(axis=0)

    def inputs(features: np.ndarray) -> np.ndarray:
        standard = (features - mean) / np.where(spread > 0, spread, 1)
        return np.column_stack([standard, np.ones(len(features))])

    x, y = inputs(train), np.eye(CLASSES)[TRUTH["labels"][TRUTH["split"] == "train"]]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(x @ flat.reshape(-1, CLASSES), axis=1)
        loss = PENALTY / 2 * flat @ flat - (y * log_p).sum()
        return loss / len(x), (PENALTY * flat + (x.T @ (np.exp(log_p) - y)).ravel()) / len(x)

    start, options = np.zeros(x.shape[1] * CLASSES), {"maxiter": MAX_ITERATIONS}
    weights = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return lambda features: (inputs(features) @ weights.reshape(-1, CLASSES)).argmax(axis=1)


def judge(split: str) -> Result:
    shape, limit = read_array("features.npy").shape, SETTINGS["max_features"]
    if len(shape) != 2 or shape[0] != len(TRUTH["labels"]):
        raise Unusable("features.npy must hold one row of features for each image")
    if shape[1] > limit:
        return {"violation": f"there are more than {limit} features an image"}
    correct = fit_probe()(features_of(split)) == TRUTH["labels"][TRUTH["split"] == split]
    return {"accuracy": float(correct.mean())}


if __name__ == "__main__":
    report(judge)
