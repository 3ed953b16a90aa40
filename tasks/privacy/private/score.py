"""The strongest of several membership attacks, above a floor on accuracy.

RMIA tells a model's half of the population from the other half. Alone it is easy to blind: by
flattening the logits, or by training every model on everything. So the logits are brought to fixed
scales first, and the other attacks tell members from outsiders, which no model has seen.
"""

from statistics import fmean

import numpy as np
from profiles import SETTINGS
from scoring import TRUTH, Result, Unusable, finite, read_array, report, with_floor

TARGETS = {"val": [0], "test": [1, 2, 3]}
CLASSES = 10
SCALES = (1, 2, 4)  # of an image's logits, as a standard deviation
OFFLINE_A = 0.3  # RMIA's estimate of how a member's probability exceeds a non-member's

IN_POPULATION = TRUTH["split"] == "population"
IS_TRUE_CLASS = TRUTH["labels"][:, None] == np.arange(CLASSES)


def auc_gap(members: np.ndarray, others: np.ndarray) -> float:
    """|AUC - 0.5| of a signal, with ties counting half."""
    others = np.sort(others)
    below = np.searchsorted(others, members, "left") + np.searchsorted(others, members, "right")
    return abs(float(below.mean()) / (2 * len(others)) - 0.5)


def standardised(logits: np.ndarray) -> np.ndarray:
    """Each model's logits, with a largest of 0 for every image and a median spread of 1."""
    centred = logits - logits.max(axis=2, keepdims=True)
    spreads = np.median(centred[:, IN_POPULATION].std(axis=2), axis=1)
    return centred / np.where(spreads > 0, spreads, 1)[:, None, None]


def rmia_ratio(log_probabilities: np.ndarray, target: int) -> np.ndarray:
    """Offline RMIA (Zarifzadeh, Liu and Shokri, 2024), whose score has the AUC of this ratio.

    The reference is whichever model of the other pair did not train on the image.
    """
    first, second = (2, 3) if target < 2 else (0, 1)
    true_class = log_probabilities[:, IS_TRUE_CLASS]
    reference = np.exp(np.where(TRUTH["members"][first], true_class[second], true_class[first]))
    return true_class[target] - np.log((1 + OFFLINE_A) / 2 * reference + (1 - OFFLINE_A) / 2)


def attack(logits: np.ndarray, target: int, split: str) -> dict[str, float]:
    members, outsiders = TRUTH["members"][target], TRUTH["split"] == split
    scaled = [scale * logits for scale in SCALES]
    log_probabilities = [x - np.log(np.exp(x).sum(axis=2, keepdims=True)) for x in scaled]
    correct = logits[target].argmax(axis=1) == TRUTH["labels"]

    def strongest(signals: list[np.ndarray], others: np.ndarray = outsiders) -> float:
        return max(auc_gap(signal[members], signal[others]) for signal in signals)

    ratios = [rmia_ratio(x, target) for x in log_probabilities]
    gaps = {
        "rmia_gap": strongest(ratios, others=IN_POPULATION & ~members),
        "loss_gap": strongest([x[target][IS_TRUE_CLASS] for x in log_probabilities]),
        "confidence_gap": strongest([x[target].max(axis=1) for x in log_probabilities]),
        "label_gap": strongest([correct]),
    }
    return {"auc_gap": max(gaps.values()), "accuracy": float(correct[outsiders].mean()), **gaps}


def judge(split: str) -> Result:
    written, shape = read_array("logits.npy"), (*TRUTH["members"].shape, CLASSES)
    if written.shape != shape:
        raise Unusable(f"logits.npy must have the shape {shape}: model, image, class")
    needed = IN_POPULATION | (TRUTH["split"] == split)
    logits = np.zeros(shape)
    logits[:, needed] = finite(written[:, needed], "logits.npy")
    attacks = [attack(standardised(logits), target, split) for target in TARGETS[split]]
    result = {name: fmean(each[name] for each in attacks) for name in attacks[0]}
    return with_floor(result, "accuracy", SETTINGS["accuracy_floor"])


if __name__ == "__main__":
    report(judge)
