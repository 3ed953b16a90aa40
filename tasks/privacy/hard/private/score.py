"""Run the network: its accuracy on unseen images, less the strongest membership attack's gain."""

from functools import cache

import numpy as np
import torch
from network import Network
from scoring import TRUTH, Result, Unusable, auc_gap, finite, read_array, report
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict
from torch.nn import functional as F

BATCH, PADDING = 100, 3
SPREAD = 2  # the standard deviation to which a typical image's logits are scaled


def read_network() -> Network:
    network = Network()
    network.eval()
    for name, tensor in network.state_dict().items():
        file = f"{name}.npy"
        written = read_array(file)
        if written.shape != tensor.shape:
            raise Unusable(f"{file} must have the shape {tuple(tensor.shape)}")
        tensor.copy_(torch.tensor(finite(written, file)))
    return network


@cache
def all_logits() -> np.ndarray:
    """As [view, image, class], for each image as it is, mirrored and shifted."""
    network, (top, left) = read_network(), PADDING + TRUTH["shift"]
    answers = []
    with torch.no_grad():
        for pixels in torch.from_numpy(TRUTH["images"]).split(BATCH):
            batch = pixels / 255
            padded = F.pad(batch, (PADDING,) * 4, mode="reflect")
            views = batch, batch.flip(3), padded[..., top : top + 32, left : left + 32]
            answers.append(torch.stack([network(view) for view in views]))
    return finite(torch.cat(answers, dim=1).numpy(), "the network's output")


def log_odds(logits: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Of one class for each image. They order images as the loss does, and never saturate."""
    chosen = classes[..., None] == np.arange(10)
    others = np.logaddexp.reduce(np.where(chosen, -np.inf, logits), axis=-1)
    return np.asarray((logits * chosen).sum(axis=-1) - others).round(9)


def calibrated(signal: np.ndarray, easiness: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """What is left of the signal once each image's class and easiness are accounted for."""
    left = np.zeros_like(signal)
    for label in range(10):
        rows = labels == label
        line = np.polyfit(easiness[rows], signal[rows], 1)
        residuals = (signal[rows] - np.polyval(line, easiness[rows])).round(6)
        left[rows] = residuals / (residuals.std() or 1)
    return left


def learned(
    logits: np.ndarray, labels: np.ndarray, easiness: np.ndarray, members: np.ndarray
) -> np.ndarray:
    """The verdict of boosted trees that were shown which of the other images are members.

    They adapt to the network, so hiding a signal from the fixed attacks does not hide it from them.
    """
    is_true = labels[:, None] == np.arange(10)
    true = (logits * is_true).sum(axis=-1, keepdims=True)
    rivals = np.sort(np.where(is_true, -np.inf, logits), axis=-1)[..., [-1, -2, 1]]
    leads = true - rivals
    clues = [*leads, leads.mean(axis=0), leads.min(axis=0), leads[0] - leads[1:].mean(axis=0)]
    table = np.column_stack([*clues, (leads[..., 0] > 0).sum(axis=0), labels, easiness])
    trees = HistGradientBoostingClassifier(
        max_iter=40, max_depth=3, min_samples_leaf=60, max_bins=32, early_stopping=False
    )
    verdicts = cross_val_predict(trees, table, members, cv=4, method="decision_function")
    return np.asarray(verdicts)


def judge(split: str) -> Result:
    rows = np.isin(TRUTH["split"], ["member", split])
    labels, members = TRUTH["labels"][rows], TRUTH["split"][rows] == "member"
    logits = all_logits()[:, rows]
    logits = logits - logits.max(axis=-1, keepdims=True)
    logits *= SPREAD / (np.median(logits.std(axis=-1)) or 1)
    plain, odds = logits[0], log_odds(logits, labels)
    correct = plain.argmax(axis=1) == labels
    easiness = TRUTH["easiness"][rows].astype(float)
    surprise = calibrated(odds.mean(axis=0), easiness, labels)
    signals = {
        "label_gap": correct,
        "rank_gap": (plain > np.take_along_axis(plain, labels[:, None], axis=1)).sum(axis=1),
        "loss_gap": odds[0],
        "confidence_gap": log_odds(logits, logits.argmax(axis=-1)).mean(axis=0),
        "calibrated_gap": surprise,
        # Members that are fitted too well and too badly cancel in the other attacks.
        "outlier_gap": np.abs(surprise),
        "learned_gap": learned(logits, labels, easiness, members),
    }
    gaps = {name: auc_gap(signal[members], signal[~members]) for name, signal in signals.items()}
    accuracy = correct[~members].mean()
    return {"private_accuracy": accuracy - 2 * max(gaps.values()), "accuracy": accuracy, **gaps}


if __name__ == "__main__":
    torch.set_num_threads(1)
    report(judge)
