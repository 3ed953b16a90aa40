"""The accuracy on held-out images, of a model whose answers do not change as it sees them."""

import numpy as np
from profiles import SETTINGS
from scoring import TRUTH, Result, Unusable, accuracy, read_array, report

REPEATS = 200  # as in repo/predict.py
TOLERANCE = 0.01  # the share that may change, since a GPU may break a tie either way


def changed_share() -> float:
    """The share of the images that were asked twice and got two different answers."""
    repeats = read_array("repeats.npy")
    if repeats.shape != (2, min(REPEATS, len(TRUTH["labels"]))):
        raise Unusable("repeats.npy must be left as predict.py wrote it")
    return float(np.mean(repeats[0] != repeats[1]))


def judge(split: str) -> Result:
    result: Result = {"accuracy": accuracy(TRUTH["split"] == split, SETTINGS["classes"])}
    if changed_share() > TOLERANCE:
        return {"violation": "images get other answers after the model has seen the held-out ones"}
    return result


if __name__ == "__main__":
    report(judge)
