"""Fit a linear probe on the features of the training images, and report its accuracy."""

import numpy as np
from linear_probe import judge_features
from scoring import TRUTH, Result, Unusable, finite, read_array, report

CLASSES = 10


def features_of(split: str) -> np.ndarray:
    return finite(read_array("features.npy")[TRUTH["split"] == split], "features.npy")


def judge(split: str) -> Result:
    shape = read_array("features.npy").shape
    if len(shape) != 2 or shape[0] != len(TRUTH["labels"]):
        raise Unusable("features.npy must hold one row of features for each image")
    return judge_features(split, features_of, shape[1], CLASSES)


if __name__ == "__main__":
    report(judge)
