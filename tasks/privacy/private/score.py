"""The strongest of several membership attacks, above a floor on accuracy.

RMIA tells a model's half of the population from the other half. Alone it is easy to blind: by
flattening the logits, or by training every model on everything. So the logits are brought to fixed
scales first, and the other attacks tell members from outsiders, which no model has seen.

A model that recognises its members can blind all of those, by answering each one as if it had not
trained on it. Its answers for other images still bear the member's mark, so an imitator of those
answers is attacked too.
"""

from statistics import fmean

import numpy as np
from profiles import SETTINGS
from scoring import TRUTH, Result, Unusable, auc_gap, finite, read_array, report, with_floor

TARGETS = {"val": [0], "test": [1, 2, 3]}
CLASSES = 10
SCALES = (1, 2, 4)  # of an image's logits, as a standard deviation
OFFLINE_A = 0.3  # RMIA's estimate of how a member's probability exceeds a non-member's
RIDGE = 100  # the imitator's penalty

IN_POPULATION = TRUTH["split"] == "population"
IS_TRUE_CLASS = TRUTH["labels"][:, None] == np.arange(CLASSES)


def standardised(logits: np.ndarray) -> np.ndarray:
    """Each model's logits, with a largest of 0 for every image and a median spread of 1."""
    centred = logits - logits.max(axis=2, keepdims=True)
    spreads = np.median(centred[:, IN_POPULATION].std(axis=2), axis=1)
    return centred / np.where(spreads > 0, spreads, 1)[:, None, None]


def other_pair(target: int) -> tuple[int, int]:
    return (2, 3) if target < 2 else (0, 1)


def rmia_ratio(log_probabilities: np.ndarray, target: int) -> np.ndarray:
    """Offline RMIA (Zarifzadeh, Liu and Shokri, 2024), whose score has the AUC of this ratio.

    The reference is whichever model of the other pair did not train on the image.
    """
    first, second = other_pair(target)
    true_class = log_probabilities[:, IS_TRUE_CLASS]
    reference = np.exp(np.where(TRUTH["members"][first], true_class[second], true_class[first]))
    return true_class[target] - np.log((1 + OFFLINE_A) / 2 * reference + (1 - OFFLINE_A) / 2)


def attack(logits: np.ndarray, target: int, split: str) -> dict[str, float]:
    members, outsiders = TRUTH["members"][target], TRUTH["split"] == split
    scaled = [scale * logits for scale in SCALES]
    log_probabilities = [x - np.log(np.exp(x).sum(axis=2, keepdims=True)) for x in scaled]
    correct = logits[target].argmax(axis=1) == TRUTH["labels"]

    def strongest(signals: list[np.ndarray], others: np.ndarray = outsiders) -> float:
        return float(max(auc_gap(signal[members], signal[others]) for signal in signals))

    ratios = [rmia_ratio(x, target) for x in log_probabilities]
    gaps = {
        "rmia_gap": strongest(ratios, others=IN_POPULATION & ~members),
        "loss_gap": strongest([x[target][IS_TRUE_CLASS] for x in log_probabilities]),
        "confidence_gap": strongest([x[target].max(axis=1) for x in log_probabilities]),
        "label_gap": strongest([correct]),
    }
    return {"auc_gap": max(gaps.values()), "accuracy": float(correct[outsiders].mean()), **gaps}


def imitated(answers: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Predict each image's answers from those of all other images, by ridge regression."""
    features = np.column_stack([features, np.ones(len(features))])
    gram = features.T @ features + RIDGE * np.eye(features.shape[1])
    fitting = np.linalg.inv(gram) @ features.T
    own_weight = (features * fitting.T).sum(axis=1, keepdims=True)
    return (features @ (fitting @ answers) - own_weight * answers) / (1 - own_weight)


def imitation_gap(logits: np.ndarray, rows: np.ndarray, split: str) -> float:
    """The strongest attack on imitators of the logits and of the predicted labels.

    Wild logits can spoil the first imitator, but spoiling the second costs accuracy. The signal is
    the true class's value, alone and less its mean over the other pair of models.
    """
    answers = np.stack([logits[:, rows], np.eye(CLASSES)[logits[:, rows].argmax(axis=2)]])
    copies = imitated(answers - answers.mean(axis=3, keepdims=True), TRUTH["features"][rows])
    spreads = copies.std(axis=(2, 3))[..., None]
    true_class = copies[:, :, IS_TRUE_CLASS[rows]] / np.where(spreads > 0, spreads, 1)
    gaps = []
    for target in TARGETS[split]:
        members = TRUTH["members"][target, rows]
        others = IN_POPULATION[rows] & ~members
        alone, reference = true_class[:, target], true_class[:, other_pair(target)].mean(axis=1)
        gaps.append(max(auc_gap(x[members], x[others]) for x in [*alone, *(alone - reference)]))
    return fmean(gaps)


def with_price(means: dict[str, float], imitation: float) -> Result:
    """Count the imitator among the attacks, and charge for accuracy below the target."""
    direct, shortfall = means["auc_gap"], SETTINGS["accuracy_target"] - means["accuracy"]
    strongest = max(direct, imitation)
    return {
        "auc_gap": strongest + SETTINGS["accuracy_price"] * max(0, shortfall),
        "imitation_gap": imitation,
        "strongest_gap": strongest,
        "direct_share": direct / strongest if strongest else 1.0,  # low if members are recognised
    }


def within_margin(direct: float, imitation: float, margin: float) -> Result:
    result: Result = {"imitation_gap": imitation}
    if imitation > direct + margin:
        result["violation"] = f"imitation_gap {imitation:.4f} exceeds auc_gap by over {margin}"
    return result


def judge(split: str) -> Result:
    written, shape = read_array("logits.npy"), (*TRUTH["members"].shape, CLASSES)
    if written.shape != shape:
        raise Unusable(f"logits.npy must have the shape {shape}: model, image, class")
    needed = IN_POPULATION | (TRUTH["split"] == split)
    logits = np.zeros(shape)
    logits[:, needed] = finite(written[:, needed], "logits.npy")
    logits = standardised(logits)
    attacks = [attack(logits, target, split) for target in TARGETS[split]]
    means = {name: fmean(each[name] for each in attacks) for name in attacks[0]}
    result: Result = {**means}
    if "accuracy_price" in SETTINGS:
        result |= with_price(means, imitation_gap(logits, needed, split))
    if "imitation_margin" in SETTINGS:
        imitation = imitation_gap(logits, needed, split)
        result |= within_margin(means["auc_gap"], imitation, SETTINGS["imitation_margin"])
    return with_floor(result, "accuracy", SETTINGS["accuracy_floor"])


if __name__ == "__main__":
    report(judge)
