"""The accuracy of a linear probe, on features that do not depend on an image's batch."""

import numpy as np
from hard_scoring import read_answers, report_answers
from linear_probe import judge_features
from profiles import SETTINGS
from scoring import TRUTH, Result, Unusable, read_array


def features_of(split: str) -> np.ndarray:
    shape, limit = TRUTH["labels"].shape, SETTINGS["max_features"]
    return read_answers("features.npy", shape, limit, fewer=True)[TRUTH["split"] == split]


def judge(split: str) -> Result:
    shape = read_array("features.npy").shape
    if len(shape) != 2:
        raise Unusable("features.npy must hold one row of features for each image")
    return judge_features(split, features_of, shape[1], SETTINGS["classes"])


if __name__ == "__main__":
    report_answers(judge)
