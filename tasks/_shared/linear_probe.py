"""Scores features by a linear probe that is fitted to those of the training images."""

from collections.abc import Callable
from functools import cache

import numpy as np
from profiles import SETTINGS
from scipy.optimize import minimize
from scipy.special import log_softmax
from scoring import TRUTH, Result

PENALTY = 10.0  # on half the squared weights, against the sum of the losses
MAX_ITERATIONS = 300

FeaturesOf = Callable[[str], np.ndarray]  # from a split's name to its rows of features


@cache
def fit_probe(features_of: FeaturesOf, classes: int) -> Callable[[np.ndarray], np.ndarray]:
    """Multinomial logistic regression on standardised features."""
    train = features_of("train")
    mean, spread = train.mean(axis=0), train.std(axis=0)

    def inputs(features: np.ndarray) -> np.ndarray:
        standard = (features - mean) / np.where(spread > 0, spread, 1)
        return np.column_stack([standard, np.ones(len(features))])

    x, y = inputs(train), np.eye(classes)[TRUTH["labels"][TRUTH["split"] == "train"]]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(x @ flat.reshape(-1, classes), axis=1)
        loss = PENALTY / 2 * flat @ flat - (y * log_p).sum()
        return loss / len(x), (PENALTY * flat + (x.T @ (np.exp(log_p) - y)).ravel()) / len(x)

    start, options = np.zeros(x.shape[1] * classes), {"maxiter": MAX_ITERATIONS}
    weights = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return lambda features: (inputs(features) @ weights.reshape(-1, classes)).argmax(axis=1)


def judge_features(split: str, features_of: FeaturesOf, width: int, classes: int) -> Result:
    """The probe's accuracy on a split. Features that are too wide are refused unread."""
    limit = SETTINGS["max_features"]
    if width > limit:
        return {"violation": f"there are more than {limit} features an image"}
    answers = fit_probe(features_of, classes)(features_of(split))
    return {"accuracy": float(np.mean(answers == TRUTH["labels"][TRUTH["split"] == split]))}
